#!/bin/sh
# Write fresh random secrets into a new folder (default: infra/secrets), one file for each role.
set -eu
folder=${1:-$(dirname "$0")/secrets}
umask 077
mkdir "$folder"  # fails if it exists: new passwords would lock the services out of their data
cd "$folder"
random() { openssl rand -hex 24; }
postgres=$(random) admin=$(random)

echo "POSTGRES_PASSWORD=$postgres" >postgres.env
cat >mlflow.env <<END
PGPASSWORD=$postgres
MLFLOW_AUTH_ADMIN_PASSWORD=$admin
MLFLOW_FLASK_SERVER_SECRET_KEY=$(random)
END
cat >s3.env <<END
AWS_ACCESS_KEY_ID=$(random)
AWS_SECRET_ACCESS_KEY=$(random)
END
cat >plat.env <<END
MLFLOW_TRACKING_USERNAME=admin
MLFLOW_TRACKING_PASSWORD=$admin
RAY_AUTH_TOKEN=$(random)
END

# Dask authenticates by TLS alone: only a holder of this key can connect.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 \
    -subj /CN=plat-dask -keyout dask.pem -out dask.crt 2>/dev/null
cat dask.crt >>dask.pem
rm dask.crt
chmod 644 dask.pem  # containers read it as another user; the folder keeps it private
