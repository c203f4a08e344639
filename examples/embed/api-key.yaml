apiVersion: keys.example.com/v1
kind: ApiKey
metadata: { name: reports }
spec: { scopes: [read] }
