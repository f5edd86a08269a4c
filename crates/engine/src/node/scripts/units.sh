#!/bin/sh
# Starts and stops systemd units, and runs the scripts of command resources.

# The argument is a script that stands in for systemd's programs where it does not run.
stand_in_for_systemd() {
    [ ! -d /run/systemd/system ] && mkdir -p /run/inspan-bin || return 0
    PATH=/run/inspan-bin:$PATH
    [ -w /run/inspan-bin ] || return 0
    printf %s "$1" >/run/inspan-bin/$$ && chmod 755 /run/inspan-bin/$$ && mv /run/inspan-bin/$$ /run/inspan-bin/systemctl
    ln -sf systemctl /run/inspan-bin/journalctl
}

unit_state() {
    enabled=$(systemctl is-enabled "$1" 2>/dev/null) || true
    echo "${enabled:-absent} $(systemctl is-active "$1")"
}

observe_unit() { echo "$1 $(unit_state "$2")"; }

claim_unit() { claim "$1" "$(unit_state "$2")"; }

unit_failed() {
    # systemd tells of every thread that it kills, which would push the cause out of sight.
    journalctl -q --no-pager -o cat -n 500 -u "$1" | grep -v ': Killing process ' | tail -n 12
    echo "$1 $2"
    return 1
}

# Arguments: UNIT, and "start" or "restart".
start_unit() {
    systemctl -q is-enabled "$1" 2>/dev/null || systemctl -q enable "$1"
    systemctl reset-failed "$1" 2>/dev/null || true
    patience=$(sed -n 's/^X-InspanStartSeconds=//p' "/etc/systemd/system/$1" 2>/dev/null) || true
    timeout "${patience:-300}" systemctl "$2" "$1" || unit_failed "$1" 'did not start'
    # Starting a unit whose condition is unmet succeeds and does nothing.
    systemctl -q is-active "$1" || unit_failed "$1" 'is not running'
}

# Leaves UNIT as BEFORE says that it was.
stop_unit() {
    [ "$(systemctl show --value -p LoadState "$1")" != not-found ] || systemctl -q is-active "$1" || return 0
    if [ "${2#* }" != active ]; then
        timeout 300 systemctl stop "$1" || unit_failed "$1" 'did not stop'
        systemctl reset-failed "$1" 2>/dev/null || true
    fi
    # A mount's unit file is written before its claim, and is disabled until we enable it.
    case ${2% *} in disabled | absent) systemctl -q disable "$1" ;; esac
}

# Arguments: LABEL COMMAND...
observe_command() {
    label=$1
    shift
    if ACTION=check "$@" >/dev/null 2>&1; then echo "$label satisfied"; fi
}

# Arguments: CLAIM COMMAND..., where the claim is empty if the record has it.
apply_command() {
    json=$1
    shift
    if before=$(env ACTION=check "$@" 2>/dev/null); then return 0; fi
    [ -z "$json" ] || claim "$json" "$before"
    ${runner:-} env ACTION=apply "$@"
}

# As apply_command, for an install that must outlive the connection.
provision() { runner=detached && apply_command "$@"; }

expect_reboot() { touch /run/inspan-rebooting; }

# After a moment, so that this step can still answer.
begin_reboot() {
    expect_reboot
    systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1 systemctl reboot
}

has_rebooted() { [ ! -e /run/inspan-rebooting ]; }
