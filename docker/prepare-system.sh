#!/bin/sh
# What both targets of the Dockerfile need from the system: trust, packages and a user. The arguments are more packages.
set -eu
export DEBIAN_FRONTEND=noninteractive

if [ -s /run/secrets/ca ]; then
  install -D --mode=644 /run/secrets/ca /usr/local/share/ca-certificates/site.crt
  # A bare base has no ca-certificates yet, and the mirror that serves it may need this one.
  cat /etc/ssl/certs/ca-certificates.crt /run/secrets/ca >/tmp/apt-ca.pem 2>/dev/null || true
  chmod 644 /tmp/apt-ca.pem
  echo 'Acquire::https::CAInfo "/tmp/apt-ca.pem";' >/etc/apt/apt.conf.d/99site
fi

if [ -n "${APT_MIRROR:-}" ]; then
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources /etc/apt/sources.list.d/ubuntu.sources; do
    [ ! -f "$list" ] || sed -i -E "s#https?://[^/ ]+#${APT_MIRROR%/}#" "$list"
  done
fi

apt-get update
apt-get install --yes --no-install-recommends ca-certificates gcc git gnucobol3 libc6-dev openssh-client tcc "$@"
update-ca-certificates
rm -rf /var/lib/apt/lists/* /etc/apt/apt.conf.d/99site /tmp/apt-ca.pem

useradd --uid 10001 --user-group --create-home --no-log-init hopperline
# Ray asks the cloud's metadata address who its host is, even with usage statistics off, unless it finds this.
echo '{}' >/home/hopperline/ray_bootstrap_config.yaml
# USER_ID can be any number, and the libraries keep their caches here.
chmod 1777 /home/hopperline
