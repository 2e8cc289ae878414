# Run once in the Debian file system that most stand-in images share, to give it what the suite expects of its own.
set -eu

# The suite's images are mostly Alpine, which has BusyBox's commands.
for command in $(busybox --list); do
	command -v "$command" >/dev/null || ln -s busybox "/usr/bin/$command"
done
# Its scripts count on more than dash offers.
ln -sf bash /usr/bin/sh

# agnhost
useradd --uid 1000 --user-group user-defined-in-image
groupadd --gid 50000 --users user-defined-in-image group-defined-in-image
mkdir /uploads
ln -s agnhost /agnhost-2

# etcd
ln -s /usr/bin/etcd /usr/local/bin/etcd

# nginx
ln -sf /dev/stdout /var/log/nginx/access.log
ln -sf /dev/stderr /var/log/nginx/error.log
sed -i 's|root /var/www/html;|root /usr/share/nginx/html;|' /etc/nginx/sites-available/default

rm /tmp/image.sh
