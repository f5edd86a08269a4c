#!/usr/bin/perl
# Prints those of the hosts that neither take nor refuse a connection. Arguments: PORT HOST...
use strict;
use Errno qw(ECONNREFUSED);
use IO::Select;
use IO::Socket::INET;

my ($port, @hosts) = @ARGV;
my ($waiting, %host, %answers) = IO::Select->new;
for my $host (@hosts) {
    my $socket = IO::Socket::INET->new(PeerAddr => $host, PeerPort => $port, Blocking => 0);
    $answers{$host} = $! == ECONNREFUSED, next if !$socket;
    $host{$socket} = $host;
    $waiting->add($socket);
}
while (my @ready = $waiting->can_write(2)) {
    my %error = map { $_ => $_->sockopt(SO_ERROR) } @ready;
    $answers{ $host{$_} } = $error{$_} == 0 || $error{$_} == ECONNREFUSED for @ready;
    $waiting->remove(@ready);
}
print "$_\n" for grep { !$answers{$_} } @hosts;
