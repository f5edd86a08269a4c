# Runs the job's watcher in its keeper's pod, while all pods are connected, and carries its orders to answer-watcher.pl.
# Arguments: PORT PODS SCRIPT
use strict;
use IO::Select;
use IO::Socket::INET;
use Socket;

my ($port, $count, $script) = @ARGV;
my $record = '/tmp/record';
my $listener = IO::Socket::INET->new(LocalPort => $port, Listen => 1024) or die "$@\n";
my ($sampler) = $script =~ /^print_sampler\(\) \{\n.*?\n(.*?)^PROGRAM$/ms;
my @pods;
$SIG{PIPE} = 'IGNORE';
mkdir $record;

sub slurp { open my $file, '<', $_[0] or return ''; local $/; <$file> }
sub order { my ($order, $text, @to) = @_; print {$_} "$order " . length($text) . "\n$text" for @to }

# What FUNCTION returns, unless it takes too long.
sub within {
    my ($seconds, $function) = @_;
    local $SIG{ALRM} = sub { die };
    alarm $seconds;
    my $result = eval { $function->() };
    alarm 0;
    return $result;
}

# A pod says nothing unasked, so one that can be read has gone.
sub forget_gone { my %gone = map { $_ => 1 } IO::Select->new(@pods)->can_read(0); @pods = grep { !$gone{$_} } @pods }

sub admit {
    my $pod = $listener->accept or return;
    my $greeting = within 5, sub { sysread $pod, my $line, 512; $line };
    push @pods, $pod if $greeting =~ /^\Q$ENV{INSPAN_KEEPER_KEY}\E \S+$/;
}

sub sample {
    order "sample=$_[0]", $sampler, @pods;
    local $/ = "\nanswered\n";
    my $rows = within $_[0] + 40, sub { join '', map { scalar(<$_>) // "a pod\tasked\n" } @pods };
    return $rows // "a pod\tasked\n";
}

# The job has no folder, so a snapshot goes into its log.
sub tell_news {
    rename "$record/log", "$record/told" or return;
    my $text = slurp "$record/told";
    $text .= slurp($1) =~ s/^/inspan: | /mgr if $text =~ s/ The stacks are in (\S+)//;
    order 'say', $text, $pods[0] // ();
}

while (1) {
    admit, forget_gone while @pods < $count;
    socketpair my $ours, my $theirs, AF_UNIX, SOCK_STREAM, 0 or die "$!\n";
    my $watcher = fork // die "$!\n";
    if (!$watcher) {
        open STDIN, '<&', $theirs;
        open STDOUT, '>', '/dev/null';
        exec 'bash', '-c', $script, 'inspan', 'watch', $record, '/tmp/output', $record, '', 'pods';
    }
    close $theirs;
    $ours->autoflush;
    my $has_ended;
    while (!$has_ended && @pods == $count) {
        if (IO::Select->new($ours)->can_read(1)) {
            my $seconds = <$ours>;
            $has_ended = !defined $seconds or print $ours sample(int $seconds), "\nsampled\n";
        }
        tell_news;
        forget_gone;
    }
    kill 'KILL', $watcher if !$has_ended;
    waitpid $watcher, 0;
    last if $has_ended && $?;
    order 'end', '', splice @pods if $has_ended;
}
