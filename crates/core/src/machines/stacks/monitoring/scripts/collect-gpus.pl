#!/usr/bin/perl
# Written by inspan. Leaves the GPUs' figures for the node exporter: DCGM's where its exporter runs, and else nvidia-smi's.
use strict;
use warnings;
use Fcntl qw(:flock);
use IO::Socket::INET;

my ($address, $lists_processes) = ('{address}', '{lists_processes}');
my $folder = $ENV{INSPAN_METRICS} // '/run/inspan-monitoring';
my $judge = $0 =~ s{[^/]*$}{gpu-fault.sh}r;
# Each figure with its name in nvidia-smi and in DCGM, and its unit there.
my @figures = (
    [ 'utilization_ratio', '', 'utilization.gpu', 'GPU_UTIL', 0.01 ],
    [ 'memory_used_bytes', '', 'memory.used', 'FB_USED', 2**20 ],
    [ 'memory_total_bytes', '', 'memory.total', 'FB_TOTAL', 2**20 ],
    [ 'temperature_celsius', '', 'temperature.gpu', 'GPU_TEMP', 1 ],
    [ 'power_watts', '', 'power.draw', 'POWER_USAGE', 1 ],
    [ 'ecc_errors_total', ',kind="corrected"', 'ecc.errors.corrected.volatile.total', 'ECC_SBE_VOL_TOTAL', 1 ],
    [ 'ecc_errors_total', ',kind="uncorrected"', 'ecc.errors.uncorrected.volatile.total', 'ECC_DBE_VOL_TOTAL', 1 ],
);
-d $folder or exit;

sub slurp { open my $file, '<', $_[0] or return ''; local $/; <$file> // '' }
sub label { $_[0] =~ s/[^ -~]+/ /gr =~ s/(["\\])/\\$1/gr }

sub publish {
    my ($name, @lines) = @_;
    open my $file, '>', "$folder/$name.new" or die "$folder: $!\n";
    print $file map { "$_\n" } @lines;
    close $file and rename "$folder/$name.new", "$folder/$name.prom";
}

# Held by all that this starts, so that programs which hang in the driver do not pile up.
sub take_lock {
    local $^F = 255;
    open my $lock, '>>', "$folder/$_[0].lock" or die "$folder: $!\n";
    return flock($lock, LOCK_EX | LOCK_NB) && $lock;
}

sub ask_smi { map { [ split /, / ] } split /\n/, qx(timeout -k 1 20 nvidia-smi $_[0] --format=csv,noheader,nounits 2>/dev/null) }

# By UUID: its `index`, and its figures by DCGM's names.
sub from_dcgm {
    my $server;
    $server //= IO::Socket::INET->new(PeerAddr => $_, PeerPort => 9400, Timeout => 2) for '127.0.0.1', $address;
    return if !$server;
    my %gpus;
    local $SIG{ALRM} = sub { die };
    eval {
        alarm 10;
        print $server "GET /metrics HTTP/1.0\r\n\r\n";
        while (<$server>) {
            my ($name, $labels, $value) = /^DCGM_FI_DEV_(\w+)\{(.*)\} ([\d.e+]+)\s*$/ or next;
            my %label = $labels =~ /(\w+)="((?:[^"\\]|\\.)*)"/g;
            @{ $gpus{ $label{UUID} // $label{uuid} // next } }{ 'index', $name } = ($label{gpu}, $value);
        }
    };
    alarm 0;
    $_->{FB_TOTAL} //= $_->{FB_USED} + $_->{FB_FREE} + ($_->{FB_RESERVED} // 0) for grep { defined $_->{FB_USED} && defined $_->{FB_FREE} } values %gpus;
    return (grep { defined $_->{GPU_UTIL} } values %gpus) ? %gpus : ();
}

sub from_smi {
    my %gpus;
    for (grep { @$_ == 2 + @figures } ask_smi '--query-gpu=uuid,index,' . join ',', map { $_->[2] } @figures) {
        @{ $gpus{ $_->[0] } }{ 'index', map { $_->[3] } @figures } = @$_[ 1 .. $#$_ ];
    }
    return %gpus;
}

# The whole of `nvidia-smi -q` is too dear for every run.
my $judged = (stat "$folder/fault.prom")[9] // 0;
if (abs(time - $judged) > 75 and my $lock = take_lock 'fault') {
    if (!(fork // 1)) {
        my $fault = qx(sh '$judge' 2>/dev/null) =~ s/\s+$//r;
        publish 'fault', $fault ? 'inspan_gpu_fault{fault="' . label($fault) . '"} 1' : ();
        exit;
    }
}

my $lock = take_lock 'gpus' or publish('gpus'), exit;
my %gpus = from_dcgm;
my $source = %gpus ? 'dcgm' : 'nvidia-smi';
%gpus = from_smi if !%gpus;
# A GPU goes by the number of its device file, as it does in Slurm.
my %minor = map { slurp($_) =~ /^GPU UUID:\s+(\S+).*^Device Minor:\s+(\d+)/ms } glob '/proc/driver/nvidia/gpus/*/information';
$_->[1]{number} = $minor{ $_->[0] } // $_->[1]{index} for map { [ $_, $gpus{$_} ] } keys %gpus;
my @lines = qq(inspan_gpu_source{source="$source"} 1);
for my $figure (@figures) {
    my ($name, $more, undef, $key, $unit) = @$figure;
    my @known = grep { ($_->{$key} // '') =~ /^\d[\d.e+]*$/ && ($_->{number} // '') =~ /^\d+$/ } values %gpus;
    push @lines, map { qq(inspan_gpu_${name}{gpu="$_->{number}"$more} ) . $_->{$key} * $unit } @known;
}
my %users;
for (grep { @$_ == 2 && $gpus{ $_->[1] } } $lists_processes ? ask_smi '--query-compute-apps=pid,gpu_uuid' : ()) {
    my $number = $gpus{ $_->[1] }{number};
    $users{qq(inspan_gpu_process{gpu="$number",mark="$_"} 1)} = 1
        for slurp("/proc/$_->[0]/environ") =~ /(?:^|\0)(?:INSPAN_JOB|RAY_JOB_ID|HOSTNAME)=([\w.-]+)(?=\0)/g;
}
publish 'gpus', @lines, sort keys %users;
