distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /run/secrets/dask.pem
      scheduler: {cert: /run/secrets/dask.pem}
      worker: {cert: /run/secrets/dask.pem}
      client: {cert: /run/secrets/dask.pem}
