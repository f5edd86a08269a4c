# Goes ahead of copy-output.pl: a process that does in this pod what the job's watcher asks, in watch-pods.pl.
use strict;
use IO::Socket::INET;

# Arguments: the watcher's HOST:PORT, the line that admits this pod, and the path that the job's output goes to.
sub answer_watcher {
    my ($address, $greeting, $log) = @_;
    my ($node, $copier, $watcher) = ($ENV{INSPAN_NODE_NAME}, getppid);
    sleep 2 until $watcher = IO::Socket::INET->new(PeerAddr => $address, Timeout => 5);
    print $watcher $greeting;
    while (my ($order, $size) = split ' ', <$watcher>) {
        read $watcher, my $text, $size;
        if ($order eq 'say' && open my $output, '>>', $log) { print $output $text }
        kill 'ALRM', $copier if $order eq 'end';
        my ($seconds) = $order =~ /^sample=(\d+)$/ or next;
        print $watcher "$node\tasked\n";
        my $child = open(my $sampler, '|-') // next;
        if (!$child) {
            open STDOUT, '>&', $watcher;
            open STDERR, '>', '/dev/null';
            $ENV{INSPAN_WATCHER} = 1;
            exec 'perl', '-', $node, $seconds, '/tmp/inspan-py-spy', 'NODE_RANK=.*';
        }
        print $sampler $text;
        close $sampler;
        print $watcher "\nanswered\n";
    }
    exit;
}
