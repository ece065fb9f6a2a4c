#!/bin/sh
# Usage: unshare --mount enter.sh ROOT SHARED PROGRAM ARGUMENT...
# Runs a program in the chroot ROOT, in the folder SHARED. The mounts end with the namespace.
set -e
root=$1 shared=$2
shift 2
mkdir -p "$root$shared"
mount --bind "$shared" "$root$shared"
for folder in dev proc sys; do mount --rbind "/$folder" "$root/$folder"; done
exec chroot "$root" env --chdir="$shared" --unset=TMPDIR --unset=LD_LIBRARY_PATH \
    PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 "$@"
