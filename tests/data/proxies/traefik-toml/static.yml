entryPoints:
  web:
    address: "127.0.0.1:28613"
    forwardedHeaders:
      trustedIPs: [127.0.0.0/8]
    http:
      middlewares: [everywhere@file]
providers:
  file:
    filename: traefik.toml
global:
  checkNewVersion: false
  sendAnonymousUsage: false
accessLog:
  filePath: access.log
  format: json
  fields:
    headers:
      names:
        X-Token: keep
        Retry-After: keep
