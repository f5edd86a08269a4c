# Prints what a job's processes on this node are doing, for judge.pl. It stops none of them.
# Arguments: NODE, the SECONDS to look for, a py-spy that may be there, and a regex that a variable of each process matches.
use strict;
use warnings;
use IO::Select;
use IO::Socket::INET;
use POSIX ();

my ($node, $seconds, $brought, $mark) = @ARGV;
$node = $ENV{SLURMD_NODENAME} if $node eq '-';
my $installed = '/opt/inspan/py-spy/py-spy';
my $rays_own = qr{^(ray::(IDLE|JobSupervisor|DashboardAgent|RuntimeEnvAgent)|ray-dashboard|\S+/(raylet|gcs_server) |\S+ (-u )?\S+/site-packages/ray/(?!_private/workers))};
my $our_own = qr{^\S*bash \S.*?/job-[0-9a-f]+/(hang|job)\.sh };
my $recorder = do { local $/; <DATA> };
$| = 1;
$SIG{PIPE} = 'IGNORE';
# A read of /proc blocks for as long as its process holds its memory's lock.
alarm $seconds + 30;

sub row { print join("\t", $node, map { substr $_ =~ s/[\0-\x1f\x7f]+/ /gr, 0, 400 } @_), "\n" }
sub slurp { open my $file, '<', $_[0] or return ''; local $/; <$file> // '' }
sub now { (split ' ', slurp '/proc/uptime')[0] }

# Nothing that a job chose may run as root.
sub become {
    my ($user, $group) = (stat "/proc/$_[0]")[ 4, 5 ] or POSIX::_exit(1);
    return if $> != 0 || $user == 0;
    $) = "$group $group";
    POSIX::setgid($group) && POSIX::setuid($user) or POSIX::_exit(1);
}

# Runs functions side by side, and returns what each printed in time. One that is stuck in a driver is left behind.
sub together {
    my ($limit, @work) = @_;
    my ($pipes, @said, %of) = IO::Select->new;
    for my $place (0 .. $#work) {
        my $child = open(my $pipe, '-|') // next;
        if (!$child) {
            open STDERR, '>', '/dev/null';
            $work[$place]->();
            POSIX::_exit(0);
        }
        $pipes->add($pipe);
        $of{$pipe} = [ $place, $child ];
    }
    my $end = now() + $limit;
    while ($pipes->count && now() < $end) {
        sysread $_, $said[ $of{$_}[0] ] //= '', 65536, length($said[ $of{$_}[0] ] // '') or $pipes->remove($_) for $pipes->can_read(0.2);
    }
    our @abandoned;
    kill 'KILL', $of{$_}[1] and push @abandoned, $_ for $pipes->handles;
    return map { $said[$_] // '' } 0 .. $#work;
}

my %is_parent;

sub processes {
    my %found;
    for my $pid (map { m{(\d+)$} } glob '/proc/[0-9]*') {
        my @variables = split /\0/, slurp "/proc/$pid/environ";
        next if !grep(/^(?:$mark)$/, @variables) || grep { $_ eq 'INSPAN_WATCHER=1' } @variables;
        my $title = slurp("/proc/$pid/cmdline") =~ tr/\0/ /r =~ s/\s+$//r;
        my ($parent) = slurp("/proc/$pid/status") =~ /^PPid:\s*(\d+)/m or next;
        $is_parent{$parent} = 1;
        my $program = readlink "/proc/$pid/exe" // '';
        $found{$pid} = { env => { map { /^(\w+)=(.*)/s } @variables }, title => $title, parent => $parent, program => $program }
            if $title !~ $rays_own && $title !~ $our_own;
    }
    return %found;
}

my %job = processes;
my @pids = sort { $a <=> $b } keys %job;
sub is_python { $job{ $_[0] }{program} =~ m{/python[^/]*$} }
sub place { join '/', map { $job{ $_[0] }{env}{$_} // '' } qw(RANK LOCAL_RANK) }

# A rank's data loaders and compilers inherit its variables.
sub is_inside_rank {
    my $pid = my $above = shift;
    while ($job{ $above = $job{$above}{parent} }) {
        return 1 if is_python($above) && place($pid) =~ m{^\d+/} && place($above) eq place($pid);
    }
    return 0;
}
my @pythons = grep { is_python($_) && !is_inside_rank($_) } @pids;
splice @pythons, 128 if @pythons > 128;
my %is_read = map { $_ => 1 } @pythons;

sub dump_stack {
    my $pid = shift;
    my $beside = "/proc/$pid/root" . $job{$pid}{program} =~ s{[^/]*$}{py-spy}r;
    my ($program) = grep { -f && -x } $installed, $brought, map("$_/py-spy", split /:/, $ENV{PATH}), $beside or return;
    become $pid if $program ne $installed;
    exec $program, qw(dump --nonblocking --full-filenames --pid), $pid;
}

sub bytes_moved { my $sum = 0; $sum += $_ for slurp($_[0]) =~ /^[rw]char: (\d+)/mg; $sum }

sub observe {
    my %dump;
    @dump{@pythons} = together 6, map { my $pid = $_; sub { dump_stack $pid } } @pythons;
    my $time = now;
    for my $pid (@pids) {
        my @fields = split ' ', slurp("/proc/$pid/stat") =~ s/.*\) //sr or next;
        my $cpu = ($fields[11] + $fields[12] + $fields[13] + $fields[14]) / 100;
        my @bytes = map { bytes_moved "/proc/$pid/$_" } "task/$pid/io", 'io';
        row 'seen', $pid, $time, $fields[0], $cpu, @bytes, slurp "/proc/$pid/wchan";
        my $thread = 0;
        for (split /\n/, $dump{$pid} // '') {
            $thread = /"MainThread"|^Thread $pid\b/ ? 'main' : ++our $threads if /^Thread /;
            row 'frame', $pid, $time, $thread, $1 if $thread && /^\s+(\S.* \(.*\))$/;
        }
    }
}

sub observe_gpus {
    my @queries = ('--query-compute-apps=pid,gpu_uuid', '--query-gpu=uuid,utilization.gpu,utilization.memory,power.draw,power.limit');
    my ($users, $gpus) = together 3, map { my $query = $_; sub { exec 'nvidia-smi', $query, '--format=csv,noheader,nounits' } } @queries;
    my %own = map { /^(\d+), (\S+)/ && $job{$1} ? ($2 => 1) : () } split /\n/, $users;
    # In a container the driver knows other process numbers.
    row 'gpu', @$_[ 1 .. 4 ] for grep { @$_ == 5 && (!%own || $own{ $_->[0] }) } map { [ split /, / ] } split /\n/, $gpus;
}

# Writing to a rank's pipe makes PyTorch save its flight recorder.
sub ask_recorders {
    my (@files, $owner);
    for my $pid (@pythons) {
        my $env = $job{$pid}{env};
        my $pipes = $env->{TORCH_NCCL_DEBUG_INFO_PIPE_FILE} or next;
        my $stem = $env->{TORCH_FR_DUMP_TEMP_FILE} // $env->{TORCH_NCCL_DEBUG_INFO_TEMP_FILE} // '/tmp/nccl_trace_rank_';
        for my $open (glob "/proc/$pid/fd/*") {
            my ($rank) = (readlink $open // '') =~ /^\Q$pipes\E(\d+)\.pipe$/ or next;
            push @files, $pid, $open, "/proc/$pid/" . ($stem =~ m{^/} ? 'root' : 'cwd/') . "$stem$rank";
            $owner = $pid;
        }
    }
    return if !$owner;
    become $owner;
    exec { $_ } $_, '-I', '-S', '-c', $recorder, @files for 'python3', $job{$owner}{program};
}

# NCCL's report covers the whole job, so two nodes ask for it. Another job may have the port.
sub ask_ras {
    my @ranks = sort { $a <=> $b } grep { /^\d+$/ } map { $job{$_}{env}{RANK} // '' } @pythons;
    return if @ranks && $ranks[0] >= 2 * @ranks;
    my ($host, $port) = (map({ $job{$_}{env}{NCCL_RAS_ADDR} // () } @pids), 'localhost:28028')[0] =~ /^(.+):(\d+)$/ or return;
    my $listening = sprintf '^\s*\S+ \w+:%04X \S+ 0A(?:\s+\S+){5}\s+(\d+)', $port;
    my %socket = map { ("socket:[$_]" => 1) } slurp('/proc/net/tcp') =~ /$listening/mg;
    return if !%socket || !grep { $socket{ readlink() // '' } } map { glob "/proc/$_/fd/*" } @pids;
    my $server = IO::Socket::INET->new(PeerAddr => $host, PeerPort => $port, Timeout => 1) or return;
    print $server "TIMEOUT 2\n";
    <$server>;
    print $server "VERBOSE STATUS\n";
    syswrite STDOUT, $_ while <$server>;
}

for my $pid (@pids) {
    my ($env, $title) = @{ $job{$pid} }{qw(env title)};
    my ($task) = grep { defined } @$env{qw(OMPI_COMM_WORLD_RANK PMI_RANK SLURM_PROCID NODE_RANK)};
    my $kind = $is_read{$pid} ? 'python' : $is_parent{$pid} || is_inside_rank($pid) ? 'other' : 'leaf';
    # Arguments may be private.
    row 'process', $pid, $kind, $env->{RANK} // '', $env->{WORLD_SIZE} // '', $task // '', $title =~ s/ .*//sr =~ s{.*/}{}r;
}
my $start = now;
observe;
observe_gpus if grep { slurp("/proc/$_/maps") =~ /libcuda\.so/ } @pythons, grep { !$is_parent{$_} } @pids;
if ($seconds && @pids) {
    my ($recorded, $ras) = together 4, \&ask_recorders, \&ask_ras;
    row 'recorded', split /\t/ for split /\n/, $recorded;
    row 'ras', $_ for grep { defined } (split /\n/, $ras)[ 0 .. 299 ];
    for my $share (0.4, 1) {
        my $pause = $start + $share * $seconds - now;
        next if $share < 1 && $pause < 0;
        select undef, undef, undef, $pause > 0.5 ? $pause : 0.5;
        observe;
    }
}
row 'done';
POSIX::_exit(0);
__DATA__
