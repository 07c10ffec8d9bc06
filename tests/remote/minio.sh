#!/usr/bin/env bash
# minio.sh start|stop FOLDER: an S3 server on a free port of loopback, with all its state in FOLDER.
# It needs curl, python3, and `minio` from conda-forge's minio-server. A second start has the same
# port and objects. Clients need the variables in FOLDER/env, and find the bucket `lab`.
set -euo pipefail
state=$(realpath -m "$2")

if [ "$1" = stop ]; then
  [ -e "$state/pid" ] || exit 0
  kill -KILL "$(cat "$state/pid")"
  rm "$state/pid"
  source "$state/env"
  while curl --silent --noproxy '*' --output /dev/null "$AWS_ENDPOINT_URL"; do sleep 0.05; done
  exit
fi

mkdir -p "$state/data/lab"
if [ ! -e "$state/env" ]; then
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  cat > "$state/env" <<END
AWS_ENDPOINT_URL=http://127.0.0.1:$port
AWS_ACCESS_KEY_ID=key-of-the-test
AWS_SECRET_ACCESS_KEY=secret-of-the-test
AWS_REGION=us-east-1
AWS_EC2_METADATA_DISABLED=true
NO_PROXY=127.0.0.1
no_proxy=127.0.0.1
END
fi
source "$state/env"
# It has no console, looks for no update, and reports to nobody.
env -i HOME="$state" PATH="$PATH" MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off \
  MINIO_ROOT_USER="$AWS_ACCESS_KEY_ID" MINIO_ROOT_PASSWORD="$AWS_SECRET_ACCESS_KEY" \
  minio server --quiet --address "${AWS_ENDPOINT_URL#http://}" "$state/data" \
  < /dev/null > "$state/log" 2>&1 &
echo $! > "$state/pid"
until curl --silent --fail --noproxy '*' "$AWS_ENDPOINT_URL/minio/health/cluster"; do
  [ $SECONDS -lt 60 ] && kill -0 $! || { cat "$state/log" >&2; exit 1; }
  sleep 0.1
done
