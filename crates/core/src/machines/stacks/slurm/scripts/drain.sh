#!/bin/sh
timeout 20 scontrol update NodeName="$1" State=DRAIN Reason='inspan: leaving the cluster'
