#!/usr/bin/perl
# Carries many connections to one PORT of this node over standard input and output, so that a tunnel takes one login and
# one step of Slurm's. It begins with a line of MARKER and "listening" or "closed". Arguments: PORT MARKER WINDOW.
#
# A frame is "KIND ID LENGTH\n", the bytes, and a line feed, without which srun would hold it back. Its kinds:
#   open   connect       data   bytes to pass on     took   one data frame was passed on
#   end    no more data  drop   forget the connection; "refused" is the same, for one that was never made
# Each side has at most WINDOW data frames of a connection under way, so a slow one holds up no other.
use strict;
use warnings;
use Fcntl qw(F_GETFL F_SETFL O_NONBLOCK);
use Socket qw(getaddrinfo IPPROTO_TCP SHUT_WR SOCK_STREAM TCP_NODELAY);

my ($port, $marker, $window) = @ARGV;
my ($input, %connections) = ('');
$SIG{PIPE} = 'IGNORE';
$| = 1;
binmode $_ for \*STDIN, \*STDOUT;

# A server may listen on loopback alone, or on one of the node's addresses alone.
my @hosts = ('127.0.0.1', '::1', grep { !/^fe80/ } split ' ', `hostname -I 2>/dev/null` // '');

sub dial {
    for my $host (@hosts) {
        my (undef, $found) = getaddrinfo($host, $port, { socktype => SOCK_STREAM });
        $found && socket(my $socket, $found->{family}, SOCK_STREAM, 0) or next;
        connect($socket, $found->{addr}) or next;
        setsockopt($socket, IPPROTO_TCP, TCP_NODELAY, 1);
        fcntl($socket, F_SETFL, fcntl($socket, F_GETFL, 0) | O_NONBLOCK);
        return $socket;
    }
    return;
}

sub say_frame {
    my ($kind, $id, $bytes) = (@_, '');
    print "$kind $id ", length $bytes, "\n$bytes\n" or exit;
}

sub drop {
    say_frame('drop', $_[0]);
    delete $connections{ $_[0] };
}

sub hear {
    my ($kind, $id, $bytes) = @_;
    if ($kind eq 'open') {
        my $socket = dial() or return say_frame('refused', $id);
        return $connections{$id} = { socket => $socket, credit => $window, waiting => [], reads => 1 };
    }
    my $connection = $connections{$id} or return;
    if    ($kind eq 'took') { $connection->{credit}++ }
    elsif ($kind eq 'drop') { delete $connections{$id} }
    else                    { push @{ $connection->{waiting} }, $bytes }
}

# An empty piece is the end. What a server no longer takes is lost, but its answer is still read.
sub give {
    my ($id, $connection) = @_;
    my $waiting = $connection->{waiting};
    if ($waiting->[0] eq '') {
        shutdown $connection->{socket}, SHUT_WR;
        return shift @$waiting;
    }
    my $count = syswrite $connection->{socket}, $waiting->[0];
    return if !defined $count && $!{EAGAIN};
    substr $waiting->[0], 0, $count // length $waiting->[0], '';
    return if $waiting->[0] ne '';
    shift @$waiting;
    say_frame('took', $id);
}

sub take {
    my ($id, $connection) = @_;
    my $count = sysread $connection->{socket}, my $bytes, 65536;
    return $!{EAGAIN} || drop($id) if !defined $count;
    if ($count) { $connection->{credit}-- } else { $connection->{reads} = 0 }
    say_frame($count ? 'data' : 'end', $id, $bytes);
}

print "\n$marker ", (dial() ? 'listening' : 'closed'), "\n";
while (1) {
    my ($readable, $writable) = ('', '');
    vec($readable, 0, 1) = 1;
    for (values %connections) {
        vec($readable, fileno $_->{socket}, 1) = 1 if $_->{reads} && $_->{credit};
        vec($writable, fileno $_->{socket}, 1) = 1 if @{ $_->{waiting} };
    }
    select($readable, $writable, undef, undef) > 0 or next;
    for my $id (keys %connections) {
        my $connection = $connections{$id};
        my $number = fileno $connection->{socket};
        give($id, $connection) if vec $writable, $number, 1;
        take($id, $connection) if vec $readable, $number, 1;
    }
    vec $readable, 0, 1 or next;
    sysread STDIN, $input, 1 << 18, length $input or exit;
    while ($input =~ /\A((\w+) (\d+) (\d+)\n)/ && length $input > length($1) + $4) {
        my ($header, $kind, $id, $length) = (length $1, $2, $3, $4);
        hear($kind, $id, substr substr($input, 0, $header + $length + 1, ''), $header, $length);
    }
}
