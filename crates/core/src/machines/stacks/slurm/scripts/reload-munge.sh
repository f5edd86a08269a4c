#!/bin/sh
systemctl try-restart munge.service
