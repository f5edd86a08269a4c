#!/bin/sh
# Slurm's HealthCheckProgram. It drains this node for a certain fault, and returns it only if it drained it itself.
# What could not be checked does neither. It never has more than half of the nodes out.
: "${node:?}" "${prefix:?}" "${state:?}" "${gpus:?}" "${rdma_ports:?}" "${fault?}" "${doubt?}" "${newest?}"
: "${reboot:?}" "${afterwards:?}" "${reboot_due:?}"
mkdir -p "$state"
if [ "$gpus" -gt 0 ]; then check_gpus; fi
check_disks
if [ "$rdma_ports" -gt 0 ]; then check_rdma; fi

# With nothing to report and nothing to undo, leave the controller alone. After a boot, ask once.
[ -n "$fault" ] || [ ! -e "$state/in-service" ] || exit 0

# All nodes run this at once. Each posts its fault as its comment in Slurm, and all judge that one list alike.
# Sets `reason` and `comment` to this node's, `verdict` to drain, spare or shared, and `excused` to the nodes that are
# drained for a fault that most nodes have.
look() {
    listed=$(timeout 5 sinfo --all --noheader --Node --Format='NodeList:|,StateLong:|,Reason:|,Comment:') || exit 0
    judged=$(printf '%s\n' "$listed" | awk -F'|' -v node="$node" -v prefix="$prefix" -v own="$fault" '
        function ours(text) { return index(text, prefix) == 1 ? substr(text, length(prefix) + 1) : "" }
        function kind(text) { if (text !~ /^S?Xid/) gsub(/[0-9]+/, "", text); return text }
        !seen[$1]++ {
            total++
            sub(/ +$/, "")
            # With no accounting, Slurm 24.11 shows the reason of a returned node until it has had a job.
            if ($2 ~ /^(idle|mixed|allocated|completing|reserved|planned)/) $3 = ""
            if ($1 == node) { reason = $3; comment = $4 }
            drained[$1] = kind(ours($3))
            posted = $1 == node ? kind(own) : ours($4) ? kind(ours($4)) : drained[$1]
            if (posted) sharing[posted]++
        }
        END {
            half = total < 2 ? 1 : int(total / 2)
            for (other in drained) if (drained[other] && other != node) {
                if (sharing[drained[other]] > half) excused = excused (excused ? "," : "") other
                # Of nodes that drained at the same moment, the first by name stay out.
                else if (!drained[node] || other < node) ahead++
            }
            print (sharing[kind(own)] > half ? "shared" : ahead >= half ? "spare" : "drain")
            print excused
            print (reason == "none" ? "" : reason)
            print (comment == "(null)" ? "" : comment) "."
        }')
    { read -r verdict && read -r excused && read -r reason && read -r comment; } <<JUDGED || exit 0
$judged
JUDGED
    comment=${comment%.}
}

update() { timeout 5 scontrol update "$@" || exit 0; }
is_ours() { case $1 in '' | "$prefix"*) ;; *) false ;; esac; }

look
posted=${fault:+$prefix$fault}
if [ -n "$fault" ]; then rm -f "$state/in-service"; fi
if [ "$comment" != "$posted" ] && { [ -z "$doubt" ] || [ -n "$fault" ]; } && is_ours "$comment"; then
    update "NodeName=$node" "Comment=$posted"
    [ -z "$fault" ] || look
fi
case $reason in
    # An `inspan reboot` that is still connected has four minutes for its own check, which sees more.
    "$reboot"*)
        [ ! -e "$reboot_due" ] || exit 0
        [ -s "$state/booted" ] || date +%s >"$state/booted"
        [ $(($(date +%s) - $(cat "$state/booted"))) -ge 240 ] || exit 0
        lasting=${reason#"$reboot$afterwards"}
        if [ "$lasting" != "$reason" ]; then
            update "NodeName=$node" State=DRAIN "Reason=${lasting% : reboot issued}"
            exit 0
        fi
        ;;
    *) is_ours "$reason" || exit 0 ;;
esac
case $reason in
    "${prefix}Xid"* | "${prefix}SXid"*) [ ! -e "$state/xid" ] || exit 0 ;;
esac

if [ -n "$fault" ]; then
    if [ "$verdict" = drain ] && [ "$reason" != "$posted" ]; then
        update "NodeName=$node" State=DRAIN "Reason=$posted"
        look
    fi
    if [ "$verdict" != drain ] && [ -n "$reason" ]; then excused=$node${excused:+,$excused}; fi
    [ -z "$excused" ] || update "NodeName=$excused" State=UNDRAIN
    [ -z "$newest" ] || [ "$verdict" = spare ] || echo "$newest" >"$state/xid"
elif [ -n "$doubt" ]; then
    :
elif [ -z "$reason" ]; then
    touch "$state/in-service"
else
    update "NodeName=$node" State=UNDRAIN
fi
exit 0
