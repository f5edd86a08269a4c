# Copies a task's output into a log that other nodes write too. Unbuffered Python sends a line's end by itself, so a
# part of a line waits a moment for the rest. It waits no longer, so that a progress bar moves.
use strict;

# A task that is told to end may still have things to say.
$SIG{$_} = 'IGNORE' for qw(TERM INT HUP USR1 USR2);
my ($held, $patience) = ('', undef);
while (1) {
    vec(my $readable = '', 0, 1) = 1;
    (my $found, my $left) = select $readable, undef, undef, $patience;
    last if $found > 0 && !sysread STDIN, $held, 65536, length $held;
    my $size = $found > 0 && length $held < 1 << 20 ? rindex($held, "\n") + 1 : length $held;
    syswrite STDOUT, substr $held, 0, $size, '' if $size;
    $patience = !length $held ? undef : $size || !defined $patience ? 0.2 : $left;
}
syswrite STDOUT, $held;
