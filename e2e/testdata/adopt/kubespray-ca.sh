# Makes etcd's certificates as kubespray does, in the working folder. The arguments are NAME=ADDRESS for each host.
names=DNS:localhost,IP:127.0.0.1
for host; do names=$names,DNS:${host%=*},IP:${host#*=}; done
openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=etcd-ca -keyout ca-key.pem -out ca.pem 2>/dev/null
for host; do
	for kind in member node; do
		openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj "/CN=etcd-$kind-${host%=*}" -CA ca.pem -CAkey ca-key.pem \
			-addext basicConstraints=CA:FALSE -addext "subjectAltName=$names" -addext extendedKeyUsage=clientAuth,serverAuth \
			-keyout "$kind-${host%=*}-key.pem" -out "$kind-${host%=*}.pem" 2>/dev/null
	done
done
