#!/bin/sh
# Becomes the systemd of a throwaway host. Run it as process 1 of new mount,
# network, pid, ipc, uts and cgroup namespaces. Usage: boot.sh EMPTY-DIR PACKAGES-DIR
set -eu
[ $$ = 1 ]

mount -t tmpfs -o mode=755 tmpfs "$1"
cd "$1"
mkdir -p .layer/upper .layer/work .old dev etc/systemd/system/service.d packages proc root run sys usr var/lib/dpkg var/log
mkdir -m 1777 tmp var/tmp
mount --bind -o ro "$2" packages

# The host's programs, under a layer that takes what a package installs.
mount -t overlay -o "lowerdir=/usr,upperdir=$1/.layer/upper,workdir=$1/.layer/work" overlay usr
for dir in bin sbin lib lib64; do ln -s "usr/$dir" "$dir"; done

# None of the host's units, some of which set up the kernel that both share.
for dir in system system-generators system.conf.d; do
	mkdir -p "usr/lib/systemd/$dir"
	mount -t tmpfs -o mode=755 tmpfs "usr/lib/systemd/$dir"
done
for target in sysinit basic multi-user; do
	printf '[Unit]\nDescription=%s\n' "$target" >"usr/lib/systemd/system/$target.target"
done
printf '[Service]\nStandardOutput=append:/var/log/services\n' >etc/systemd/system/service.d/log.conf

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero random urandom; do
	touch "dev/$device"
	mount --bind "/dev/$device" "dev/$device"
done
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
touch var/lib/dpkg/status

pivot_root . .old
umount --lazy /.old
exec env -i container=covey-test /usr/bin/setpriv --bounding-set -sys_boot,-sys_module,-sys_rawio,-sys_time,-mknod \
	/usr/lib/systemd/systemd --system --unit=multi-user.target --log-target=null
