# Runs a command, and copies its output to the job's keeper, since Kubernetes deletes a pod's log with the pod.
# A keeper that is slow or absent never holds the command up.
use strict;
use IO::Socket::INET;
use POSIX;

my ($keeper, $watcher, $key, $pod, $most) = delete @ENV{map { "INSPAN_$_" } qw(KEEPER WATCHER_ADDRESS KEEPER_KEY POD KEPT_BYTES)};
delete $ENV{PERL_BADLANG};
$0 = 'inspan';

pipe(my $output, my $input) or die "inspan: $!\n";
my $command = fork // die "inspan: $!\n";
if (!$command) {
    setpgrp;
    open STDOUT, '>&', $input;
    open STDERR, '>&', $input;
    exec @ARGV;
}
my $answerer = fork // die "inspan: $!\n";
# It opens the pipe anew for each message, since the pipe must close with the command.
close $input;
answer_watcher($watcher, "$key $pod\n", '/proc/self/fd/' . fileno $output) if !$answerer;

pipe(my $copies, my $to_sender) or die "inspan: $!\n";
my $sender = fork // die "inspan: $!\n";
if (!$sender) {
    close $_ for $output, $to_sender;
    my $socket;
    select undef, undef, undef, 0.5 until $socket = IO::Socket::INET->new(PeerAddr => $keeper, Timeout => 5);
    print $socket "$key $pod\n";
    print $socket $_ while sysread $copies, $_, 65536;
    # The keeper hangs up once it has printed them.
    shutdown $socket, 1;
    <$socket>;
    exit;
}
close $copies;
fcntl $_, F_SETFL, O_NONBLOCK for $output, $to_sender;

my ($status, $is_stopped, $has_stalled, $has_closed, $number);
my ($partial, $backlog, $drawn) = ('', '', 0);
for my $signal (qw(TERM INT HUP QUIT USR1 USR2)) {
    $SIG{$signal} = sub { $is_stopped ||= $signal eq 'TERM'; kill $signal, -$command };
}
$SIG{ALRM} = sub { $has_stalled = 1; kill 'KILL', -$command };
$SIG{CHLD} = sub { };
$SIG{PIPE} = 'IGNORE';
$| = 1;

# Passes on what the command has written, and returns whether there was any.
sub relay {
    my $size = sysread $output, my $bytes, 65536;
    $has_closed = 1 if defined $size && !$size;
    # Kubernetes passes on only whole lines. The reader takes this ending off a progress bar again.
    ($bytes, $drawn) = ("$bytes\x1f\n", time) if time > $drawn && "$partial$bytes" =~ /\r[^\n]*\z/;
    print $bytes;
    $partial .= $bytes;
    $backlog .= ++$number . ' ' . time . ' ' . substr($_, -16384) for substr($partial, 0, rindex($partial, "\n") + 1, '') =~ /.*\n/g;
    $partial = substr $partial, -16384;
    # The oldest lines go, but for one that may be half sent.
    my $first = index $backlog, "\n";
    substr $backlog, $first, index($backlog, "\n", length($backlog) - $most) - $first, '' if length $backlog > 2 * $most + $first;
    substr $backlog, 0, syswrite($to_sender, $backlog) // 0, '';
    return $size;
}

# A pod that is told to stop waits for all that the command started, as one that saves a checkpoint.
until (defined $status && ($has_closed || !$is_stopped)) {
    vec(my $readable = '', fileno $output, 1) = !$has_closed;
    select $readable, undef, undef, 0.5;
    relay();
    while ((my $ended = waitpid -1, WNOHANG) > 0) {
        $status = $? if $ended == $command;
    }
}
for (1 .. 16) { relay() or last }

my $code = $has_stalled ? 124 : $status & 127 ? 128 + ($status & 127) : $status >> 8;
$backlog .= ++$number . ' ' . time . " $partial\n" if length $partial;
$backlog .= "ended $code\n" if !$is_stopped && !($has_stalled && $ENV{INSPAN_RESTARTS});
# A pod that ends by itself keeps its own log.
$SIG{ALRM} = sub { exit $code };
$SIG{CHLD} = 'DEFAULT';
alarm($is_stopped ? 20 : 3);
fcntl $to_sender, F_SETFL, 0;
print $to_sender $backlog;
close $to_sender;
waitpid $sender, 0;
exit $code;
