# Reads the rows of sample.pl, and says whether the job works and else which rank is the odd one.
# A row `NODE asked` says that the node's `done` must follow.
use strict;
use warnings;

my $library = qr{/(site|dist)-packages/|/lib/python3[.\d]*/|\(<frozen };
my $collective = qr{/torch/distributed/(distributed_c10d|c10d_logger|_functional_collectives|rendezvous)\.py|/mpi4py/|/horovod/};
my $attendant = qr{/torch/distributed/(run\.py|launch\.py|elastic/agent/)|^_worker_loop |/resource_tracker\.py|/compile_worker/|/deepspeed/launcher/
    |/accelerate/commands/|^join\ .*/torch/multiprocessing/spawn\.py|/wandb/sdk/service/|/multiprocessing/forkserver\.py:\d+\)\z}mx;

my (%process, %silent, %gpus, %ras, %recorded);
while (my $line = <STDIN>) {
    chomp $line;
    my ($node, $kind, @fields) = split /\t/, $line, -1;
    my $key = "$node " . ($fields[0] // '');
    if (!defined $kind) {
    } elsif ($kind eq 'asked') {
        $silent{$node} = 1;
        delete $gpus{$node};
        $_->{is_gone} = 1 for grep { $_->{node} eq $node } values %process;
    } elsif ($kind eq 'done') {
        delete $silent{$node};
    } elsif ($kind eq 'process' && @fields == 6) {
        @{ $process{$key} }{qw(node pid kind rank world task title is_gone)} = ($node, @fields, 0);
    } elsif ($kind eq 'seen' && @fields == 7 && $process{$key}) {
        @{ $process{$key}{seen}{ $fields[1] } }{qw(time state cpu own_bytes bytes wchan)} = @fields[ 1 .. 6 ];
    } elsif ($kind eq 'frame' && @fields == 4 && $process{$key} && $process{$key}{seen}{ $fields[1] }) {
        push @{ $process{$key}{seen}{ $fields[1] }{threads}{ $fields[2] } }, $fields[3];
    } elsif ($kind eq 'gpu' && 4 == grep { /^[\d.]+$/ } @fields) {
        push @{ $gpus{$node} }, \@fields;
    } elsif ($kind eq 'recorded' && @fields == 5 && $fields[2] =~ /^\d+$/) {
        $recorded{ $fields[1] }{$key} = [ @fields[ 2 .. 4 ] ];
    } elsif ($kind eq 'ras' && @fields) {
        push @{ $ras{$node} }, $fields[0];
    }
}

sub own_frames { grep { !/$library/ } @_ }

# Innermost first. Ray Train, for one, runs the job's code beside the main thread.
sub stack {
    my $seen = shift;
    my @threads = map { $seen->{threads}{$_} } sort { ($b eq 'main') <=> ($a eq 'main') || $a cmp $b } keys %{ $seen->{threads} // {} };
    my ($chosen) = (grep({ own_frames @$_ } @threads), grep({ grep { m{/torch/} } @$_ } @threads), @threads);
    return @$chosen if $chosen;
    return $seen->{state} eq 'R' ? 'running code' : "the kernel's " . ($seen->{wchan} =~ /^[a-z_]/ ? $seen->{wchan} : 'sleep');
}

my @all = sort { $a->{node} cmp $b->{node} || $a->{pid} <=> $b->{pid} } grep { $_->{seen} && !$_->{is_gone} } values %process;
for my $each (@all) {
    my @seen = sort { $a->{time} <=> $b->{time} } values %{ $each->{seen} };
    my ($first, $last, %stacks) = @seen[ 0, -1 ];
    my $rate = sub { ($last->{ $_[0] } - $first->{ $_[0] }) / ($last->{time} - $first->{time} || 1) };
    my @frames = stack $last;
    $stacks{ join "\n", stack $_ } = 1 for @seen;
    $each->{frames} = \@frames;
    $each->{has_python} = $last->{threads} && %{ $last->{threads} };
    $each->{cpu} = $rate->('cpu');
    $each->{has_moved} = keys %stacks > 1 || $rate->('own_bytes') > 0;
    $each->{moves_data} = $rate->('bytes') > 100_000;
    $each->{is_stopped} = !grep { $_->{state} !~ /^[Tt]/ } @seen;
    $each->{waits} = $frames[0] =~ $collective;
    # It only looks after others. Without its stack, a launcher is known by having no rank where others have.
    $each->{attends} = join("\n", @frames) =~ $attendant || $frames[0] =~ m{-packages/ray/};
}
my @ranks = grep { $_->{kind} eq 'python' && !$_->{attends} } @all;
@ranks = grep { $_->{rank} =~ /^\d+$/ } @ranks if grep { $_->{rank} =~ /^\d+$/ } @ranks;
@ranks = grep { $_->{kind} eq 'leaf' && $_->{title} !~ /^(inspan|srun|ssh|tail|tee|cat)$/ } @all if !@ranks;
my %tasks;
$tasks{ $_->{task} }++ for @ranks;
for (@ranks) {
    $_->{is_rank} = 1;
    $_->{rank} = $tasks{ $_->{task} } == 1 ? $_->{task} : '' if $_->{rank} !~ /^\d+$/;
    $_->{rank} = '' if $_->{rank} !~ /^\d+$/;
}

# A GPU that waits in NCCL shows full use, but leaves its memory alone and draws little. Its process spins too.
sub spins { $_[0][0] >= 90 && $_[0][1] <= 2 && $_[0][2] < 0.4 * $_[0][3] }
my %spinning = map { $_ => scalar grep { spins $_ } @{ $gpus{$_} } } keys %gpus;
my %busy;
$busy{ $_->{node} }++ for grep { $_->{cpu} > 0.05 && !$_->{waits} } @ranks;
my $works = grep({ $_->{has_moved} } @ranks)
    || grep({ $busy{$_} > ($spinning{$_} // 0) } keys %busy)
    || grep({ $_->{moves_data} || !$_->{is_rank} && $_->{cpu} > 0.25 } @all)
    || grep { $_->[0] > 5 && !spins $_ } map { @$_ } values %gpus;

sub ranges {
    my @ranges;
    for (sort { $a <=> $b } @_) {
        if (@ranges && $_ <= $ranges[-1][1] + 1) { $ranges[-1][1] = $_ } else { push @ranges, [ $_, $_ ] }
    }
    return join ',', map { $_->[0] == $_->[1] ? $_->[0] : "$_->[0]-$_->[1]" } @ranges;
}
sub distinct { my %had; grep { !$had{$_}++ } @_ }
sub some { join(', ', @_[ 0 .. (@_ > 4 ? 2 : $#_) ]) . (@_ > 4 ? ' and ' . (@_ - 3) . ' more' : '') }
sub nodes { distinct map { $_->{node} } @_ }

sub who {
    my $names = grep({ !$_->{is_rank} || $_->{rank} eq '' } @_)
        ? (@_ > 1 ? @_ . ' processes' : "process $_[0]{pid} ($_[0]{title})")
        : (@_ > 1 ? 'ranks ' : 'rank ') . ranges map { $_->{rank} } @_;
    return "$names on " . some nodes @_;
}
sub brief { $_[0] =~ s{\(.*/}{(}r }

# The job's own innermost line, and the library's function that it has called.
sub where {
    my @frames = @{ $_[0]{frames} };
    my ($own) = own_frames @frames;
    return brief $frames[0] if !$own || $own eq $frames[0];
    return brief($own) . ', calling ' . $frames[0] =~ s/ .*//r;
}

sub groups {
    my %alike;
    push @{ $alike{ join "\n", map { brief $_ } @{ $_->{frames} } } }, $_ for @_;
    return map { $alike{$_} } sort { @{ $alike{$b} } <=> @{ $alike{$a} } || $a cmp $b } keys %alike;
}

my (@notes, @behind);
for my $group (sort keys %recorded) {
    my %at;
    push @{ $at{"collective $_->[1][0] ($_->[1][1])"} }, $process{ $_->[0] }
        for grep { $process{ $_->[0] } } map { [ $_, $recorded{$group}{$_} ] } sort keys %{ $recorded{$group} };
    my @places = sort { ($b =~ /(\d+)/)[0] <=> ($a =~ /(\d+)/)[0] || @{ $at{$b} } <=> @{ $at{$a} } || $a cmp $b } keys %at;
    next if @places < 2 && $group ne '0';
    push @notes, "PyTorch's flight recorder, in process group $group: " . join('; ', map { who(@{ $at{$_} }) . " reached $_" } @places) . '.';
    push @behind, map { @{ $at{$_} } } grep { @{ $at{$_} } < @{ $at{ $places[0] } } } @places[ 1 .. $#places ];
}
my ($report) = sort { @$b <=> @$a } @ras{ sort keys %ras };
my @complaints = grep { /^#\d|^[A-Z]+$|ranks? ha(s|ve) |Rank \d+ |Process \d+ on/ } @{ $report // [] };
push @notes, "NCCL's RAS report" . (@complaints ? ': ' . some map { s/^\s+//r } @complaints : ' shows no error') . '.' if $report;
for my $pid (map { /Rank \d+ has (?:not )?launched .* process (\d+) on/ } @complaints) {
    my @named = grep { $_->{pid} == $pid } @ranks;
    push @behind, @named if @named == 1;
}

my @stopped = grep { $_->{is_stopped} && ($_->{is_rank} || $_->{kind} eq 'python') } @all;
my @waiting = grep { $_->{waits} } @ranks;
my @groups = groups @ranks;
my %present = map { $_->{rank} => 1 } @ranks;
my @worlds = distinct map { $_->{world} } @ranks;
my @missing = @worlds == 1 && $worlds[0] =~ /^\d{1,6}$/ && !%silent && !$present{''} ? grep { !$present{$_} } 0 .. $worlds[0] - 1 : ();
my @odd = @stopped ? @stopped
    : @waiting && @waiting < @ranks && 2 * @waiting >= @ranks ? grep { !$_->{waits} } @ranks
    : @behind && @behind < @ranks ? grep { my $each = $_; grep { $_ == $each } @behind } @ranks
    : map { @$_ } grep { @$_ == @{ $groups[-1] } && @$_ < @{ $groups[0] } } @groups;
my %is_odd = map { $_ => 1 } @odd;
my @others = groups grep { !$is_odd{$_} } @ranks;

sub describe {
    my $verb = $_[0]{is_stopped} ? (@_ > 1 ? 'are' : 'is') . ' stopped by a signal' : $_[0]{waits} ? 'wait' . 's' x (@_ == 1) : @_ > 1 ? 'are' : 'is';
    return who(@_) . " $verb in " . where $_[0];
}
sub describe_first { join('; ', map { describe @$_ } grep { $_ } @_[ 0, 1 ]) . (@_ > 2 ? ', and there are ' . (@_ - 2) . ' more stacks' : '') }

my $summary = describe_first @others;
if (@odd) {
    $summary = describe_first(groups @odd) . (@others ? ", while $summary" : '');
} elsif (@missing && @waiting) {
    $summary = (@missing > 1 ? 'ranks ' : 'rank ') . ranges(@missing) . (@missing > 1 ? ' have' : ' has') . " ended or never begun, while $summary";
} elsif (!@ranks) {
    $summary = @all ? 'its launcher waits, and no rank runs' : 'no process of it was found';
}
my $is_held_up = @waiting || grep({ $_ } values %spinning) || @odd && !grep { $_->{has_python} || $_->{rank} eq '' } @ranks;
my $state = @stopped && (@waiting || !$works) ? 'stopped'
    : $works ? 'working'
    : %silent || !@all ? 'unknown'
    : !$is_held_up ? 'idle'
    : @odd || @missing || @groups > 1 ? 'divided' : 'waiting';
push @notes, some(sort keys %silent) . ' did not answer.' if %silent;
push @notes, "py-spy is missing or may not read them, so some stacks are only the kernel's." if grep { $_->{kind} eq 'python' && !$_->{has_python} } @ranks;

print "\@\@ verdict\nstate=$state\nsummary=$summary\nnodes=", join(' ', nodes @odd), "\n\@\@ notes\n", map("$_\n", @notes), "\@\@ stacks\n";
print who(@$_), ":\n", map { "    $_\n" } @{ $_->[0]{frames} } for groups(@odd), @others;
print "\@\@ nccl_ras\n", map { "  $_\n" } @$report if $report;
