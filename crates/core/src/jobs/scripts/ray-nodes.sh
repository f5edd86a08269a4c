#!/bin/sh
# Prints one field of each of Ray's nodes in a state. Arguments: HOST:PORT TOKEN_FILE STATE FIELD.
ray_nodes() {
    ray_http "$1" "$2" GET "/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=$3" </dev/null |
        grep -oE "\"$4\": *\"[^\"]*\"" | cut -d'"' -f4
}
