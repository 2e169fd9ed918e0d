image: example.invalid/shop:1
service:
  type: ClusterIP
