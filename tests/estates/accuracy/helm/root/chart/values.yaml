replicas: 1
logLevel: warn
password: none
image:
  tag: "1"
service:
  type: ClusterIP
