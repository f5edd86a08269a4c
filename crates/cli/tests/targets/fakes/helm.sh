#!/bin/sh
# Stands in for a Helm that can only uninstall. Each release is a file in $FAKES/releases, named NAMESPACE.NAME.
echo "helm $*" >>"$FAKES/ran"
[ "$1 $3" = 'uninstall --namespace' ] || { echo "Error: this stand-in has no \`helm $*\`" >&2 && exit 1; }
rm "$FAKES/releases/$4.$2" 2>/dev/null || { echo "Error: uninstall: Release not loaded: $2: release: not found" >&2 && exit 1; }
echo "helm uninstall $2" >>"$FAKES/changes"
