# Holds the last output of each of a job's pods, and prints it when that pod ends. Arguments: PORT PODS BYTES_EACH
use strict;
use IO::Select;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP TCP_KEEPIDLE TCP_KEEPINTVL);

my ($port, $pods, $most) = @ARGV;
# What the runtime and this script add to each line, in the log that the kubelet limits.
my $overhead = 90;
my $listener = IO::Socket::INET->new(LocalPort => $port, Listen => 1024) or die "$@\n";
my $sockets = IO::Select->new($listener);
open my $progress, '>', '/tmp/output';
$progress->autoflush;
my (%streams, $noted, $heard, $ended, $has_failed);
$| = 1;

sub finish {
    my $stream = delete $streams{ $_[0] };
    print map { "$stream->{pod} $_" } @{ $stream->{lines} };
    $sockets->remove($_[0]);
    close $_[0];
}

sub receive {
    my $stream = $streams{ $_[0] };
    sysread $_[0], $stream->{rest}, 65536, length $stream->{rest} or return;
    for (substr($stream->{rest}, 0, rindex($stream->{rest}, "\n") + 1, '') =~ /.*\n/g) {
        if (!$stream->{pod}) {
            ($stream->{pod}) = /^\Q$ENV{INSPAN_KEEPER_KEY}\E (\S+)$/ or return;
        } elsif (/^ended (\d+)/) {
            ($ended, $has_failed) = ($ended + 1, $has_failed || $1);
        } else {
            # The watcher knows by this file's size that the job prints.
            print $progress '.' if !/^\d+ \d+ inspan: / && time > $noted && ($noted = time);
            push @{ $stream->{lines} }, $_;
            $stream->{size} += $overhead + length;
            $stream->{size} -= $overhead + length shift @{ $stream->{lines} } while $stream->{size} > $most;
        }
    }
    return $stream->{pod} || length $stream->{rest} < 512;
}

my $is_stopped;
$SIG{TERM} = sub { $is_stopped = 1 };
until ($is_stopped) {
    for my $socket ($sockets->can_read(1)) {
        if ($socket != $listener) {
            receive($socket) or finish($socket);
        } elsif (my $new = $listener->accept) {
            # A node that has died says nothing.
            $new->sockopt(SO_KEEPALIVE, 1);
            setsockopt $new, IPPROTO_TCP, $_, 15 for TCP_KEEPIDLE, TCP_KEEPINTVL;
            $streams{$new} = { socket => $new, rest => '', lines => [] };
            $sockets->add($new);
        }
    }
    my $open = grep { $_->{pod} } values %streams;
    $heard = time if $open || $ended && !$heard;
    # Pods that were all taken away may be made again.
    last if !$open && $heard && ($ended >= $pods || time - $heard > ($has_failed ? 3 : 3600));
}
finish($_->{socket}) for values %streams;
