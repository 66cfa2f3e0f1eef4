# shellcheck shell=bash
# Installing what ./dev needs, on Debian or Ubuntu. All but their packages goes into $TERN_CACHE.

export TERN_CACHE=${TERN_CACHE:-$HOME/.cache/tern-dev}
VENV=$TERN_CACHE/venv

# What Tern links with, then what it opens on first use. The cross build needs these for arm64 too.
LIBRARIES=(
    libmicrohttpd-dev libnghttp2-dev libprotobuf-c-dev libjansson-dev libuv1-dev check zlib1g-dev
    libgnutls28-dev libjpeg-dev libspng-dev
    opencl-c-headers libpcre2-dev libutf8proc-dev libsndfile1-dev libspeexdsp-dev libwebp-dev
    libcurl4-gnutls-dev libsystemd-dev
)
BUILD_TOOLS=(gcc libc6-dev meson ninja-build pkgconf protobuf-c-compiler protobuf-compiler)

as_root() {
    if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

need_packages() {
    local missing=() package
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

need_build_packages() {
    need_packages "${BUILD_TOOLS[@]}" "${LIBRARIES[@]}"
}

# An environment in a folder, with the packages that a file lists.
need_python() {
    local folder=$1 requirements=$2 wanted
    need_packages python3-venv
    wanted=$(sha256sum <"$requirements")
    [[ -f $folder/.installed && $(<"$folder/.installed") == "$wanted" ]] && return
    [[ -x $folder/bin/pip ]] || /usr/bin/python3 -m venv "$folder"
    "$folder/bin/pip" install -q -r "$requirements"
    echo "$wanted" >"$folder/.installed"
}

need_debian_test_packages() {
    local packages
    mapfile -t packages < <(grep -v '^\(#\|$\)' tests/packages.txt)
    need_packages "${packages[@]}"
    # The tests know the quirks of Debian 12's Arm NN, and skip without it.
    if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
        need_packages g++ libarmnn-dev libarmnntfliteparser-dev libarmnn-cpuref-backend22
    fi
}

need_test_clients() {
    need_python "$VENV" tests/requirements.txt
    tests/e2e/install_clients.sh
}

need_test_packages() {
    need_debian_test_packages
    need_test_clients
}

# Where this machine's apt gets Debian from.
debian_mirror() {
    # shellcheck disable=SC2016 # The field is apt's.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
        { echo "apt lists no mirror of Debian; this needs Debian, after apt-get update" >&2 && false; }
}

# Unpacks the C library and LIBRARIES into a folder, unless they are there. Installing those of
# another architecture or release could replace the machine's own. Further arguments go to apt.
need_unpacked_libraries() {
    local root=$1 work=$1.work package link
    local apt=(
        -o "Dir::State::status=$work/status" -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work"
        -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" -qq "${@:2}"
    )
    [[ -f $root/.installed && $(<"$root/.installed") == "${LIBRARIES[*]}" ]] && return
    rm -rf "$root" "$work"
    mkdir -p "$root" "$work/lists/partial" "$work/archives/partial"
    touch "$work/status"
    apt-get "${apt[@]}" update
    apt-get "${apt[@]}" install -y --download-only --no-install-recommends libc6-dev "${LIBRARIES[@]}"
    for package in "$work"/archives/*.deb; do
        dpkg -x "$package" "$root"
    done
    while read -r link; do
        ln -sfnr "$root$(readlink "$link")" "$link"
    done < <(find "$root" -type l -lname '/*')
    rm -rf "$work"
    echo "${LIBRARIES[*]}" >"$root/.installed"
}

# Makes a minimal system of a Debian release in a folder, which reaches the mirror as this one does.
make_debian_root() {
    local release=$1 root=$2 mirror
    need_packages debootstrap
    mirror=$(debian_mirror)
    as_root debootstrap --variant=minbase --include=ca-certificates "$release" "$root" "$mirror" \
        >/dev/null
    as_root cp -r /etc/apt/apt.conf.d "$root/etc/apt/"
    as_root cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
    as_root cp /etc/hosts "$root/etc/"
}
