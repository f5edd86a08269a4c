#!/bin/sh
# Stands in for gcloud in a project that has only the cluster `demo`, which $FAKES/clusters lists.
echo "gcloud $*" >>"$FAKES/ran"
case $* in
    'container clusters list '*) cat "$FAKES/clusters" ;;
    *' list '*) echo '[]' ;;
    'container clusters get-credentials demo '*) cp "$FAKES/kubeconfig" "$KUBECONFIG" ;;
    'container clusters delete demo '*)
        echo '[]' >"$FAKES/clusters"
        echo 'gcloud container clusters delete demo' >>"$FAKES/changes"
        ;;
    *) echo "ERROR: this stand-in has no \`gcloud $*\`" >&2 && exit 2 ;;
esac
