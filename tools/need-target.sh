#!/usr/bin/env bash
# Installs the cross toolchain and the emulator for each target. Usage: need-target.sh TARGET...
#
# Debian 12's cross compilers do not accept C23. There, each toolchain is unpacked from Debian 13's
# packages into the directory that `target-tool.sh TARGET sysroot` prints, without root privileges.
set -euo pipefail
tools=$(dirname "$0")

declare -A compiler_packages # by sysroot
system_packages=(ninja-build)
for target; do
    sysroot=$("$tools/target-tool.sh" "$target" sysroot)
    triple=$("$tools/target-tool.sh" "$target" triple)
    case $triple in
    *-linux-*) compiler_packages[$sysroot]=g++-$triple emulator=qemu-user ;;
    arm-*) compiler_packages[$sysroot]=gcc-$triple emulator=qemu-system-arm ;;
    riscv64-*) compiler_packages[$sysroot]=gcc-$triple emulator=qemu-system-misc ;;
    xtensa-*) compiler_packages[$sysroot]=gcc-${triple%-elf} emulator=qemu-system-misc ;;
    esac
    system_packages+=("$emulator")
done

if ! grep -qs '^VERSION_CODENAME=bookworm$' /etc/os-release; then
    exec "$tools/need.sh" "${system_packages[@]}" "${compiler_packages[@]}"
fi
"$tools/need.sh" "${system_packages[@]}" patchelf debian-archive-keyring

# Runs apt-get with its sources, state and cache in $apt_directory. Proxy settings still apply.
run_private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$apt_directory/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null -o Dir::State="$apt_directory" \
        -o Dir::State::status=/dev/null -o Dir::Cache="$apt_directory" -o Debug::NoLocking=true \
        -o APT::Sandbox::User="$(id -un)" -o APT::Architectures="$(dpkg --print-architecture)" \
        -o Acquire::Languages=none "$@"
}

# Downloads Debian 13's signed package index from the mirror that this system uses for Debian 12.
download_index() {
    local mirror
    # shellcheck disable=SC2016 # apt expands $(REPO_URI)
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        'Release: bookworm' 'Component: main' 'Created-By: Packages' | sed -n 1p)
    [ -n "$mirror" ] || { echo "apt's sources have no entry for 'bookworm main'" >&2 && exit 1; }
    mkdir -p "$apt_directory"/{lists,archives}/partial
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
        >"$apt_directory/sources.list"
    run_private_apt update --error-on=any
}

# Makes the programs in the sysroot $1 use its loader and libraries, so that they need no chroot.
relocate_sysroot() {
    local libc library_directory program interpreter
    libc=$(find "$1/usr/lib" -maxdepth 2 -name libc.so.6)
    library_directory=$(dirname "$libc")
    while IFS= read -r program; do
        interpreter=$(patchelf --print-interpreter "$program" 2>/dev/null) || continue
        interpreter=$library_directory/$(basename "$interpreter")
        [ -e "$interpreter" ] || continue # a program for the target
        # DT_RPATH, unlike DT_RUNPATH, also applies to the libraries' own dependencies.
        patchelf --force-rpath --set-rpath "$library_directory" "$program"
        patchelf --set-interpreter "$interpreter" "$program"
    done < <(find "$1/usr" -type f -perm -u+x ! -name '*.so*')

    # glibc's linker scripts name their libraries by absolute path.
    find "$1/usr" -maxdepth 3 -type f \( -name 'lib[cm].so' -o -name libm.a \) -size -8 \
        -exec sed -i -E 's| /usr/[^ ]*/| |g' {} +
}

# Usage: install_toolchain SYSROOT PACKAGE. The file `installed` is written last, so that the next
# run replaces the result of an interrupted one.
install_toolchain() {
    echo "Installing Debian 13's $2 in $1"
    [ -e "$apt_directory/sources.list" ] || download_index
    rm -rf "$1" "$apt_directory"/archives/*.deb
    mkdir -p "$1"
    run_private_apt install --download-only --no-install-recommends "$2" >/dev/null
    find "$apt_directory/archives" -name '*.deb' -print0 | xargs -0 -P"$(nproc)" -I{} dpkg-deb -x {} "$1"
    relocate_sysroot "$1"
    touch "$1/installed"
}

for sysroot in "${!compiler_packages[@]}"; do
    [ ! -e "$sysroot/installed" ] || continue
    if [ -z "${apt_directory-}" ]; then
        apt_directory=$(dirname "$sysroot")/apt
        mkdir -p "$(dirname "$sysroot")"
        exec {lock}>"$apt_directory.lock"
        flock "$lock"
        rm -rf "$apt_directory"
        trap 'rm -rf "$apt_directory"' EXIT
    fi
    # Another process may have installed it while this one waited for the lock.
    [ -e "$sysroot/installed" ] || install_toolchain "$sysroot" "${compiler_packages[$sysroot]}"
done
