#!/bin/bash
# Watches a job for a stall, for as long as the path LIFELINE exists. It keeps the file `stalled` in RECORD while one lasts,
# and a snapshot of each. It tells the job's user in RECORD/log, and succeeds if the job is to be ended.
# Arguments: RECORD LOG LIFELINE MARK WHERE...
watch() {
    local record=$1 log=$2 lifeline=$3 limit=${INSPAN_STALL_TIMEOUT:-0} patience=${INSPAN_STALL_SECONDS:-600}
    local size='' written quiet=0 due earlier='' rows verdict pause before snapshot summary=''
    # shellcheck disable=SC2034 # look.sh reads them.
    mark=$4 py_spy=${record%/jobs/*}/py-spy
    shift 4
    [[ $patience =~ ^(0|[1-9][0-9]*)$ ]] || patience=600
    ((limit == 0 || (patience > 0 && patience < limit))) || patience=$limit
    rm -f "$record/stalled"
    ((patience > 0)) || return 1
    pause=$((patience < 100 ? 1 : 5)) before=$SECONDS
    while sleep $pause && [[ -e $lifeline ]]; do
        # A job that was suspended, and this with it, has not stalled meanwhile.
        ((quiet += SECONDS - before > 60 ? pause : SECONDS - before, before = SECONDS))
        written=$(stat -Lc %s -- "$log" 2>/dev/null)
        if [[ $written != "$size" || -z ${due:-} ]]; then
            earlier='' verdict=state=working due=$((patience / 10))
        elif ((quiet >= due)); then
            # A stall counts from a sample, since the job may have been computing until then.
            rows=$(sample 0 "$@") verdict=state=working due=$((patience / 10))
            [[ -z $earlier ]] || verdict=$(judge <<<"$earlier"$'\n'"$rows" | grep ^state=)
            earlier=$rows
        else
            continue
        fi
        if [[ $verdict =~ ^state=(idle|waiting|divided|stopped)$ ]]; then
            due=$((quiet + patience / 5))
            ((quiet >= patience || due < patience)) || due=$patience
            ((quiet >= limit || due < limit)) || due=$limit
        elif [[ $verdict == state=working ]]; then
            [[ -z $summary ]] || { rm -f "$record/stalled" && echo 'inspan: the job makes progress again.' >>"$record/log"; }
            quiet=0 summary='' size=$(stat -Lc %s -- "$log" 2>/dev/null)
            continue
        else
            due=$((quiet + patience / 5))
            continue
        fi
        if [[ -z $summary ]] && ((quiet >= patience)); then
            verdict=$(judge <<<"$earlier"$'\n'"$(sample 3 "$@")")
            [[ $verdict =~ state=(idle|waiting|divided|stopped) ]] || { earlier='' && continue; }
            summary=$(sed -n 's/^summary=//p' <<<"$verdict") snapshot=$record/stall-$(date -u +%Y%m%dT%H%M%SZ).txt
            echo "$verdict" >"$snapshot"
            echo "$summary" >"$record/stalled"
            echo "inspan: the job has made no progress for $quiet s: $summary. The stacks are in $snapshot" >>"$record/log"
            size=$(stat -Lc %s -- "$log" 2>/dev/null)
        fi
        if [[ -n $summary ]] && ((limit > 0 && quiet >= limit)); then
            echo "inspan: the job is ended, since it has stalled for its --stall-timeout of $limit s." >>"$record/log"
            return 0
        fi
    done
    return 1
}
