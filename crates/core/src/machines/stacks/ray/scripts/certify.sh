#!/bin/bash
# Writes a node's key.pem, certificate.pem and authority.pem for Ray's mutual TLS. The key follows from the token, so
# every node that has the token makes the same authority, and only the token has to travel.
# Arguments: TOKEN_FILE FOLDER, then the node's names, each as IP:ADDRESS or DNS:NAME.
certify() (
    local token_file=$1 folder=$2 draft names scalar
    shift 2
    names=$(IFS=, && echo "IP:127.0.0.1,DNS:localhost,$*")
    [[ -s $token_file ]] || { echo "$token_file is empty or missing." >&2 && exit 1; }
    mkdir -p "$folder" && draft=$(mktemp -d "$folder/draft-XXXXXX") || exit
    trap 'rm -rf "$draft"' EXIT
    scalar=$(echo "TLS $(<"$token_file")" | sha256sum) && cd "$draft" && : >issued || exit
    printf '%s\n' asn1=SEQUENCE:key '[key]' version=INTEGER:1 "private=FORMAT:HEX,OCTETSTRING:${scalar%% *}" \
        curve=EXPLICIT:0,OID:prime256v1 >key.conf
    printf '%s\n' '[req]' distinguished_name=policy '[policy]' commonName=supplied \
        '[signing]' database=issued new_certs_dir=. rand_serial=yes default_md=sha256 policy=policy \
        '[authority]' basicConstraints=critical,CA:true keyUsage=keyCertSign \
        '[certificate]' extendedKeyUsage=serverAuth,clientAuth "subjectAltName=$names" >openssl.conf
    # Dated so that no node's clock finds it too new or too old.
    sign() {
        openssl req -new -config openssl.conf -key key.pem -subj "/CN=inspan $1" -out request &&
            openssl ca -batch -notext -config openssl.conf -name signing -keyfile key.pem -in request -extensions "$1" \
                -startdate 200101000000Z -enddate 99991231235959Z -out "$1.pem" "${@:2}"
    }
    {
        openssl asn1parse -genconf key.conf -noout -out key.der && openssl ec -inform DER -in key.der >key.pem &&
            sign authority -selfsign && sign certificate -cert authority.pem
    } 2>complaints || { tail -n 3 complaints >&2 && exit 1; }
    mv key.pem certificate.pem authority.pem ..
)
