apiVersion: v2
name: mini
version: 0.1.0
