#!/bin/sh
# Signs the flat apt repository FOLDER as NVIDIA does, with a new key whose public half goes to KEY.
# Arguments: FOLDER KEY, and SHA256 or SHA512.
set -e
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
gpg -q --batch --passphrase '' --quick-generate-key 'Test repository' rsa2048 sign never
gpg --armor --export >"$2"
sum=$("sha${3#SHA}sum" <"$1/Packages")
printf 'Origin: test\nDate: %s\n%s:\n %s %16d Packages\n' "$(date -Ru)" "$3" "${sum%% *}" "$(wc -c <"$1/Packages")" |
    gpg --batch --clearsign --digest-algo "$3" >"$1/InRelease"
