# shellcheck shell=bash
# Cross-building for aarch64. The libraries are unpacked into a private sysroot, because installing
# them through multiarch can upgrade the host's C library.

SYSROOT=$TERN_CACHE/arm64

make_sysroot() {
    local work=$SYSROOT.work package link
    local apt=(
        -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::status=$work/status"
        -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1
        -o "APT::Sandbox::User=$(id -un)" -qq
    )
    rm -rf "$SYSROOT" "$work"
    mkdir -p "$SYSROOT" "$work/lists/partial" "$work/archives/partial"
    touch "$work/status"
    apt-get "${apt[@]}" update
    apt-get "${apt[@]}" install -y --download-only --no-install-recommends libc6-dev "${LIBRARIES[@]}"
    for package in "$work"/archives/*.deb; do
        dpkg -x "$package" "$SYSROOT"
    done
    while read -r link; do
        ln -sfnr "$SYSROOT$(readlink "$link")" "$link"
    done < <(find "$SYSROOT" -type l -lname '/*')
    rm -rf "$work"
    echo "${LIBRARIES[*]}" >"$SYSROOT/.installed"
}

write_cross_file() {
    local compiler="'aarch64-linux-gnu-gcc'"
    command -v ccache >/dev/null && compiler="'ccache', $compiler"
    cat >"$SYSROOT/cross.ini" <<END
[constants]
root = '$SYSROOT'
libraries = root / 'usr/lib/aarch64-linux-gnu'

[binaries]
c = [$compiler]
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkgconf'
exe_wrapper = ['qemu-aarch64', '-L', root]

[properties]
sys_root = root
pkg_config_libdir = [libraries / 'pkgconfig', root / 'usr/share/pkgconfig']

[built-in options]
c_args = ['--sysroot=' + root, '-idirafter', root / 'usr/include/aarch64-linux-gnu']
c_link_args = [
  '--sysroot=' + root,
  '-L' + libraries,
  '-Wl,-rpath-link,' + libraries + ':' + root / 'lib/aarch64-linux-gnu']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
}

need_cross_tools() {
    need_build_packages
    if [[ $(uname -m) == aarch64 ]]; then
        need_packages qemu-user
    else
        need_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    fi
    [[ -f $SYSROOT/.installed && $(<"$SYSROOT/.installed") == "${LIBRARIES[*]}" ]] || make_sysroot
    write_cross_file
}
