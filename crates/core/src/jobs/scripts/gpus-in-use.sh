#!/bin/sh
timeout 20 env -u SINFO_PARTITION sinfo --noheader --all --Node --Format=NodeList:80,StateLong:40,Gres:400,GresUsed:400 | tr -s ' '
