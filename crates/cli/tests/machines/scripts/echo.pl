#!/usr/bin/perl
# Serves on ADDRESS:PORT: each connection gets this machine's name, and then whatever it sends. Argument: ADDRESS:PORT.
use strict;
use IO::Socket::INET;

my $server = IO::Socket::INET->new(LocalAddr => $ARGV[0], Listen => 64, ReuseAddr => 1) or die $!;
my $name = `hostname`;
($|, $SIG{CHLD}) = (1, 'IGNORE');
print "serving\n";
while (1) {
    my $client = $server->accept or next;
    next if fork;
    print $client $name;
    while (sysread $client, my $bytes, 65536) { print $client $bytes }
    exit;
}
