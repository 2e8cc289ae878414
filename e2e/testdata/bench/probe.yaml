# A pod that ends once it has reached, by name, a Service whose pod is on another host.
apiVersion: v1
kind: Pod
metadata: {name: server, labels: {app: server}}
spec:
  nodeName: compute-1
  containers: [{name: server, image: IMAGE, command: [sh, -c, 'echo yes >/tmp/answer; httpd -f -p 8080 -h /tmp']}]
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  selector: {app: server}
  ports: [{port: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: client, labels: {app: client}}
spec:
  nodeName: compute-2
  restartPolicy: Never
  containers: [{name: client, image: IMAGE, command: [sh, -c, 'until timeout 1 wget -q -O /dev/null http://server:8080/answer; do sleep 0.2; done']}]
