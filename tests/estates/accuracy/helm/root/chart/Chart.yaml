apiVersion: v2
name: service
version: 1.0.0
appVersion: "1"
