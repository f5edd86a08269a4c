#!/bin/sh
# Jobs are children of the service.
systemctl stop inspan-ray.service || true
