// Each toolchain, installed where its own installer puts it, with the company's registry in the user's settings.
import { sh, type Tool } from "../job.js";
import { TOOLCHAINS } from "../machine.js";
import { REGISTRY } from "../registry.js";

const NATIVE = `${TOOLCHAINS}/native/node_modules`;
const PROGRAMS = `${TOOLCHAINS}/programs/prefix`;

/** Copies Node and npm into `prefix`, as a version manager does after its download. */
function installNode(prefix: string): string {
  return sh`
    mkdir -p ${prefix}/bin ${prefix}/lib/node_modules
    cp "$(command -v node)" ${prefix}/bin
    cp -R "$(dirname "$(realpath "$(command -v npm)")")/.." ${prefix}/lib/node_modules/npm
    ln -s ../lib/node_modules/npm/bin/npm-cli.js ${prefix}/bin/npm`;
}

/** Installs a package as `npm install --global` does with the prefix ~/.npm-global. */
function npmGlobal(part: string, name: string, command: string, file: string): Tool {
  return {
    install: sh`
      mkdir -p ~/.npm-global/bin ~/.npm-global/lib/node_modules/${name}
      cp -RT ${TOOLCHAINS}/${part}/node_modules/${name} ~/.npm-global/lib/node_modules/${name}
      ln -s ../lib/node_modules/${name}/${file} ~/.npm-global/bin/${command}`,
    profile: "PATH=~/.npm-global/bin:$PATH",
  };
}

export const npm: Tool = { files: { "~/.npmrc": `registry=${REGISTRY}/npm/\n` } };
export const pnpm: Tool = { ...npm, ...npmGlobal("node", "pnpm", "pnpm", "bin/pnpm.cjs") };
export const prettier: Tool = npmGlobal("node", "prettier", "prettier", "bin/prettier.cjs");

export const nativePnpm: Tool = {
  ...npm,
  install: `install -D ${NATIVE}/@pnpm/exe.*/pnpm ~/.local/share/pnpm/bin/pnpm`,
  profile: "export PNPM_HOME=~/.local/share/pnpm; PATH=$PNPM_HOME/bin:$PATH",
};

export const yarnClassic: Tool = {
  ...npmGlobal("node", "yarn", "yarn", "bin/yarn.js"),
  files: { "~/.yarnrc": `registry "${REGISTRY}/npm/"\ndisable-self-update-check true\n` },
};

export const yarnBerry: Tool = {
  ...npmGlobal("berry", "@yarnpkg/cli-dist", "yarn", "bin/yarn.js"),
  files: {
    "~/.yarnrc.yml": `npmRegistryServer: "${REGISTRY}/npm"\nunsafeHttpWhitelist: ["127.0.0.1"]\nenableTelemetry: false\n`,
  },
};

const corepackPackage = npmGlobal("corepack", "corepack", "corepack", "dist/corepack.js");
export const corepack: Tool = {
  ...npm,
  install: `${corepackPackage.install}\n~/.npm-global/bin/corepack enable --install-directory ~/.npm-global/bin`,
  profile: `${corepackPackage.profile}; export COREPACK_NPM_REGISTRY=${REGISTRY}/npm`,
};

export const bun: Tool = {
  files: { "~/.bunfig.toml": `[install]\nregistry = "${REGISTRY}/npm/"\n` },
  install: `install -D ${NATIVE}/@oven/*/bin/bun ~/.bun/bin/bun; ln -s bun ~/.bun/bin/bunx`,
  profile: "export BUN_INSTALL=~/.bun; PATH=$BUN_INSTALL/bin:$PATH",
};

/** A Node in nvm's folder, on the PATH as `nvm use` leaves it. nvm itself is in no registry. */
export const nvmNode: Tool = {
  ...npm,
  install: installNode("~/.nvm/versions/node/$(node --version)"),
  profile: 'export NVM_DIR=~/.nvm NVM_BIN="$(echo ~/.nvm/versions/node/*/bin)"; PATH=$NVM_BIN:$PATH',
};

export const fnm: Tool = {
  ...npm,
  install: sh`
    install -D ${PROGRAMS}/bin/fnm ~/.local/share/fnm/fnm
    ${installNode("~/.local/share/fnm/node-versions/$(node --version)/installation")}
    ~/.local/share/fnm/fnm default "$(node --version)"`,
  profile: 'PATH=~/.local/share/fnm:$PATH; eval "$(fnm env --shell bash)"',
};

export const mise: Tool = {
  ...npm,
  install: sh`
    cp ${NATIVE}/@jdxcode/*/bin/mise ~/.local/bin
    ${installNode("~/.local/share/mise/installs/node/$(node -p process.versions.node)")}
    mkdir -p ~/.config/mise
    printf '[tools]\nnode = "%s"\n' "$(node -p process.versions.node)" > ~/.config/mise/config.toml
    mise reshim`,
  profile: "PATH=~/.local/share/mise/shims:$PATH",
};

export const rbenv: Tool = {
  install: sh`
    install -D /usr/bin/ruby ~/.rbenv/versions/3.1.2/bin/ruby
    rbenv rehash`,
  profile: 'eval "$(rbenv init - bash)"',
};

export const pip: Tool = {
  files: { "~/.config/pip/pip.conf": `[global]\nindex-url = ${REGISTRY}/pypi/simple\n` },
};

export const pyenv: Tool = {
  ...pip,
  install: sh`
    cp -R ${TOOLCHAINS}/pyenv ~/.pyenv
    mkdir ~/.pyenv/versions
    cp -a ${TOOLCHAINS}/python/prefix ~/.pyenv/versions/3.12.15
    sed -i "1s|.*|#!$HOME/.pyenv/versions/3.12.15/bin/python|" ~/.pyenv/versions/3.12.15/bin/pip*
    ~/.pyenv/bin/pyenv global 3.12.15`,
  profile: 'export PYENV_ROOT=~/.pyenv; PATH=$PYENV_ROOT/bin:$PATH; eval "$(pyenv init - bash)"',
};

export const uv: Tool = {
  files: { "~/.config/uv/uv.toml": `[[index]]\nurl = "${REGISTRY}/pypi/simple"\ndefault = true\n` },
  install: sh`
    cp ${PROGRAMS}/bin/uv ${PROGRAMS}/bin/uvx ~/.local/bin
    mkdir -p ~/.local/share/uv/python
    cp -a ${TOOLCHAINS}/python/prefix ~/.local/share/uv/python/cpython-3.12.15-linux-$(uname -m)-gnu`,
};

/** Needs `uv`. */
export const uvTool = (name: string): Tool => ({ install: `uv tool install --quiet ${name}` });

export const micromamba: Tool = {
  files: { "~/.condarc": `channels:\n  - ${REGISTRY}/conda\n` },
  install: `cp ${TOOLCHAINS}/micromamba/micromamba ~/.local/bin`,
  profile: "export MAMBA_EXE=~/.local/bin/micromamba MAMBA_ROOT_PREFIX=~/micromamba",
};

export const rustup: Tool = {
  files: {
    "~/.cargo/config.toml": `[source.crates-io]\nreplace-with = "company"\n\n[source.company]\nregistry = "sparse+${REGISTRY}/cargo/"\n`,
  },
  install: sh`
    install -D ${TOOLCHAINS}/rust/rustup ~/.cargo/bin/rustup
    for name in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$name; done
    toolchain=stable-$(uname -m)-unknown-linux-gnu
    mkdir -p ~/.rustup/toolchains
    cp -R ${TOOLCHAINS}/rust/toolchain ~/.rustup/toolchains/$toolchain
    printf 'version = "12"\ndefault_toolchain = "%s"\n' $toolchain > ~/.rustup/settings.toml`,
  profile: "PATH=~/.cargo/bin:$PATH",
};

export const go: Tool = {
  install: sh`
    go env -w GOPROXY=${REGISTRY}/go GONOSUMDB=example.test
    mkdir -p ~/.cache
    cp -R ${TOOLCHAINS}/go-build ~/.cache/go-build`,
  profile: "PATH=$PATH:~/go/bin",
};

export const maven: Tool = {
  files: {
    "~/.m2/settings.xml": `<settings><mirrors><mirror>
  <id>company</id><mirrorOf>*</mirrorOf><url>${REGISTRY}/maven</url>
</mirror></mirrors></settings>\n`,
  },
};

/** Gradle in SDKMAN's folder. */
export const gradle: Tool = {
  files: { "~/.gradle/gradle.properties": `companyRepository=${REGISTRY}/maven\n` },
  install: sh`
    mkdir -p ~/.sdkman/candidates/gradle
    cp -R ${PROGRAMS}/share/gradle-9.3.1 ~/.sdkman/candidates/gradle/9.3.1
    ln -s ~/.sdkman/candidates/gradle/9.3.1 ~/.sdkman/candidates/gradle/current`,
  profile: "PATH=~/.sdkman/candidates/gradle/current/bin:$PATH",
};

/** The filter is in ~/.gitconfig only. */
export const lfs: Tool = { install: "git lfs install --skip-repo" };
