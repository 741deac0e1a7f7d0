#!/bin/bash
# Builds small projects, runs the real tools on them, and stores what they print in captured/.
# Usage: capture.sh GROUP...   (the groups are the capture_ functions; the tools must be on PATH)
# Only `packages` needs the network. Run the others without one, as some tools report home.
OUT=$(cd "$(dirname "$0")" && pwd)/captured
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
export LANG=C.UTF-8 DO_NOT_TRACK=1 GIT_CONFIG_GLOBAL=/dev/null
PARTS="cart coupons orders stock"

# run NAME COMMAND: the file holds the command, its exit code, and then its output.
run() {
  timeout 120 bash -c "$2" >"$WORK/output" 2>&1 </dev/null
  { printf '$ %s\nexit %s\n' "$2" $?; cat "$WORK/output"; } | anonymous >"$OUT/$1.txt"
}

anonymous() {
  sed -E -e "s#$WORK#/home/dev#g" -e "s#${TOOLS:-/opt/tools}#/home/dev/.local#g" \
    -e "s#[^ ]*/bin/npm #/usr/bin/npm #" \
    -e "s#$HOME/#/home/dev/#g" -e "s#^Linux $(hostname) .*#Linux box 6.1.0 x86_64#"
}

project() { mkdir -p "$WORK/$1" && cd "$WORK/$1" || exit; }

capture_python() {
  project shop
  cat >test_cart.py <<END
import unittest

class Cart(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(sum([]), 0)

    def test_one(self):
        """One price is its own total."""
        self.assertEqual(sum([250]), 250)

    def test_two(self):
        """Two prices add up."""
        self.assertEqual(sum([250, 250]), 500)
END
  git init -q && git add .
  {
    printf 'repos:\n- repo: local\n  hooks:\n'
    for hook in 'ruff check --select F' 'mypy' 'python -m unittest'; do
      echo "  - {id: ${hook##* }, name: $hook, entry: $hook, language: system, types: [python]}"
    done
  } >.pre-commit-config.yaml
  printf 'test:\n\tpytest\n' >Makefile
  run unittest-pass "python -m unittest -v"
  run pre-commit-pass "pre-commit run --all-files"
  run make-pytest-pass "make test"
  sed -i 's/, 500/, 501/' test_cart.py
  run unittest-fail "python -m unittest -v"
  run pre-commit-fail "pre-commit run --all-files"
  run pytest-parallel-fail "pytest -n 2 -v"
  echo 'count: int = "three"' >stock.py
  run mypy-pretty-fail "mypy --pretty stock.py"
}

capture_packages() {
  project service
  printf '[project]\nname = "service"\nversion = "1"\nrequires-python = ">=3.11"\n' >pyproject.toml
  run uv-pass "uv add --no-cache flask pygments"
  run uv-fail "uv add werkzeug==2.0.0 flask==3.0.0"
  project tool
  printf '[project]\nname = "tool"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["flask"]\n' >pyproject.toml
  export POETRY_VIRTUALENVS_IN_PROJECT=true POETRY_KEYRING_ENABLED=false
  run poetry-pass "poetry install --no-root"
  run poetry-fail "poetry add werkzeug==2.0.0 flask==3.0.0"
  for manager in pnpm yarn; do
    project "$manager"
    echo '{"name": "web", "version": "1.0.0", "license": "MIT", "scripts": {"build": "node missing.js"}}' >package.json
    run "$manager-pass" "$manager add chalk@4 debug@4"
    run "$manager-fail" "$manager run build"
  done
}

capture_node() {
  project web
  mkdir src test
  echo '{"name": "web", "version": "1.0.0", "type": "module", "scripts": {"test": "vitest run --globals --reporter=verbose"}}' >package.json
  for part in $PARTS; do
    printf 'test("%s adds up", () => {\n  const total = 250 + 250;\n  expect(total).toBe(500);\n});\n' "$part" >"test/$part.test.js"
  done
  run vitest-pass "vitest run --globals --reporter=verbose"
  run jest-pass "jest --verbose"
  sed -i 's/250 + 250/250 - 250/' test/orders.test.js
  run vitest-fail "npm run test"
  run jest-fail "jest --verbose"
  printf 'export function total(prices) {\n  const spare = 1;\n  debugger;\n  return prices == null ? 0 : price;\n}\n' >src/cart.js
  echo 'export default [{rules: {"no-unused-vars": "warn", "no-debugger": "warn", "no-undef": "error"}}];' >eslint.config.js
  run eslint-fail "eslint src"
  run eslint-warning-pass "eslint src --rule no-undef:off"
  run biome-fail "biome lint src"
  run oxlint-fail "oxlint -D no-debugger src"
  echo 'export const count: number = "three";' >src/stock.ts
  run tsc-pretty-fail "tsc --noEmit --pretty src/stock.ts"
}

capture_monorepo() {
  project mono
  export NX_DAEMON=false NX_NO_CLOUD=true TURBO_TELEMETRY_DISABLED=1 TURBO_NO_UPDATE_NOTIFIER=1
  echo '{"name": "mono", "packageManager": "npm@10.0.0", "workspaces": ["packages/*"]}' >package.json
  echo '{"tasks": {"build": {}}}' >turbo.json
  echo '{}' >nx.json
  for part in cart orders; do
    mkdir -p "packages/$part"
    echo "{\"name\": \"$part\", \"version\": \"1.0.0\", \"scripts\": {\"build\": \"node build.js\"}}" >"packages/$part/package.json"
    echo "console.log('wrote dist/$part.js')" >"packages/$part/build.js"
  done
  npm install --offline --silent
  ln -s "$(dirname "$(command -v nx)")/../nx" node_modules/nx
  run turbo-pass "turbo run build"
  run nx-pass "nx run-many -t build"
  echo 'console.error("src/index.js is missing"); process.exit(2)' >packages/orders/build.js
  run turbo-fail "turbo run build"
  run nx-fail "nx run-many -t build"
}

capture_go() {
  project store
  export CGO_ENABLED=0
  printf 'module example.com/store\ngo 1.21\n' >go.mod
  for part in cart orders; do
    mkdir "$part"
    printf 'package %s\n\nfunc Total(n int) int { return n * 250 }\n' "$part" >"$part/total.go"
    cat >"$part/total_test.go" <<END
package $part

import "testing"

func TestTotal(t *testing.T) {
	for n, name := range []string{"none", "one", "two"} {
		t.Run(name, func(t *testing.T) {
			if got := Total(n); got != n*250 {
				t.Errorf("got %d, want %d", got, n*250)
			}
		})
	}
}
END
  done
  go test ./... >/dev/null
  run go-test-pass "go test -v ./..."
  sed -i 's/n \* 250/min(n, 1) * 250/' orders/total.go
  run go-test-fail "go test -v ./..."
  printf 'package cart\n\nimport "fmt"\n\nfunc Label() string { return fmt.Sprintf("%%d", "pen") }\n' >cart/label.go
  run go-vet-fail "go vet ./..."
  sed -i 's/min(n, 1)/price/' orders/total.go
  run go-build-fail "go build -v ./..."
}

capture_cargo() {
  project engine
  cargo init -q --lib --vcs none
  printf 'pub fn total(prices: &Vec<u32>) -> u32 {\n    return prices.iter().sum();\n}\n' >src/lib.rs
  run cargo-clippy-pass "cargo clippy"
  run cargo-clippy-fail "cargo clippy -- -D warnings"
}

capture_dotnet() {
  project till
  export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_HOME=$WORK MSBUILDDISABLENODEREUSE=1
  echo '<configuration><packageSources><clear/></packageSources></configuration>' >nuget.config
  dotnet new classlib --no-restore >/dev/null
  echo 'class Cart { int Total(int count) { int spare; return count * 250; } }' >Class1.cs
  run dotnet-build-pass "dotnet build --disable-build-servers"
  sed -i 's/250/price/' Class1.cs
  run dotnet-build-fail "dotnet build --disable-build-servers"
}

capture_gradle() {
  project billing
  export GRADLE_USER_HOME=$WORK/.gradle
  mkdir -p src/{main,test}/java
  echo "rootProject.name = 'billing'" >settings.gradle
  echo "plugins { id 'java' }
    dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }" >build.gradle
  echo 'class Cart { static int total(int count) { return count * 250; } }' >src/main/java/Cart.java
  echo 'public class CartTest { @org.junit.Test public void addsUp() {
    org.junit.Assert.assertEquals(500, Cart.total(2)); } }' >src/test/java/CartTest.java
  run gradle-pass "gradle build --offline --no-daemon"
  sed -i 's/250/25/' src/main/java/Cart.java
  run gradle-fail "gradle test --offline --no-daemon"
}

capture_mix() {
  project . && mix new ledger >/dev/null && project ledger
  run mix-pass "mix test"
  sed -i 's/^    :world/    spare = 1\n    :moon/' lib/ledger.ex
  run mix-fail "mix test"
}

capture_composer() {
  project site
  export COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_HOME=$WORK/.composer COMPOSER_ROOT_VERSION=1.0.0
  for part in $PARTS; do
    mkdir -p "parts/$part"
    echo "{\"name\": \"shop/$part\", \"version\": \"1.0.0\"}" >"parts/$part/composer.json"
  done
  echo '{"repositories": [{"type": "path", "url": "parts/*"}, {"packagist.org": false}],
    "require": {"shop/cart": "*", "shop/orders": "*", "shop/coupons": "*"}}' >composer.json
  run composer-pass "composer update --no-audit"
  run composer-fail "composer require --no-audit shop/stock:^2"
}

capture_tasks() {
  project native
  for part in $PARTS; do echo "int $part(int count) { return count * 250; }" >"$part.c"; done
  printf 'cmake_minimum_required(VERSION 3.20)\nproject(shop C)\ninclude(CheckIncludeFile)
check_include_file(stdio.h HAS_STDIO)\nfile(GLOB parts *.c)\nadd_library(shop ${parts})\n' >CMakeLists.txt
  printf 'build:\n    mkdir -p out\n    cc -c cart.c -o out/cart.o\n    cc -c orders.c -o out/orders.o\n' >justfile
  printf 'version: "3"\ntasks:\n  build:\n    cmds: [mkdir -p out, cc -c cart.c -o out/cart.o, cc -c orders.c -o out/orders.o]\n' >Taskfile.yml
  printf '[tasks.build]\nrun = ["mkdir -p out", "cc -c cart.c -o out/cart.o", "cc -c orders.c -o out/orders.o"]\n' >mise.toml
  export MISE_TRUSTED_CONFIG_PATHS=$WORK MISE_OFFLINE=1 MISE_DATA_DIR=$WORK/.mise MISE_STATE_DIR=$WORK/.mise
  run cmake-configure-pass "cmake -B build"
  for result in pass fail; do
    run "cmake-$result" "cmake --build build"
    run "just-$result" "just --verbose build"
    run "task-$result" "task build"
    run "mise-$result" "mise run build"
    sed -i 's/250/price/' orders.c
  done
  run make-nested-fail "make -C build"
}

capture_operations() {
  project infra
  helm create shop >/dev/null
  run helm-pass "helm lint shop"
  echo 'name: {{ .Values.missing.name }}' >shop/templates/extra.yaml
  run helm-fail "helm lint shop"
  export TF_CLI_CONFIG_FILE=$WORK/tofurc && touch "$TF_CLI_CONFIG_FILE"
  printf 'resource "terraform_data" "part" {\n  count = 2\n  input = "cart"\n}\n' >main.tf
  run tofu-init-pass "tofu init"
  run tofu-apply-pass "tofu apply -auto-approve"
  sed -i 's/"cart"/var.name/' main.tf
  run tofu-fail "tofu plan"
  cat >site.yml <<END
- hosts: all
  tasks:
    - {name: Check the folder, stat: {path: .}}
    - {name: Write the settings, copy: {dest: ./shop.conf, content: port 8080}}
    - {name: Tune Windows, ping: {}, when: false}
    - {name: Say the port, debug: {msg: port 8080}}
    - {name: Look for the certificate, command: ls shop.pem, when: tls is defined}
END
  echo "web ansible_connection=local ansible_python_interpreter=python3" >hosts
  run ansible-playbook-pass "ansible-playbook -i hosts site.yml"
  run ansible-playbook-fail "ansible-playbook -i hosts site.yml -e tls=1"
  run rsync-pass "rsync -av --progress shop/ copy/"
  run rsync-fail "rsync -av shop missing other/"
  mkdir -p image/etc/systemd/system
  for unit in cart orders-nightly-export-to-the-warehouse stock; do
    printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >"image/etc/systemd/system/$unit.service"
  done
  run systemctl-list-pass "systemctl --root=image list-unit-files"
}

# The server runs on a pipe, with keys of its own.
capture_ssh() {
  project remote
  for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$key"; done
  printf 'HostKey %s/host\nAuthorizedKeysFile %s/user.pub\nStrictModes no\nPrintLastLog no\n' "$PWD" "$PWD" >server
  printf 'ProxyCommand %s -i -f %s/server\nIdentityFile user\nIdentityAgent none\nUserKnownHostsFile known\n' "$(command -v sshd)" "$PWD" >client
  echo "box $(cat host.pub)" >known
  echo 'echo deployed' >deploy.sh
  run ssh-pass "ssh -F client box < deploy.sh"
  run ssh-fail "ssh -F client -tt box shopctl restart"
}

capture_linters() {
  project lint
  printf '#!/bin/sh\ncd $1\nfor f in $(ls); do echo "$@ $f"; done\n' >deploy.sh
  run shellcheck-fail "shellcheck deploy.sh"
  printf 'name: shop\nname: store\ndebug: yes\n' >shop.yml
  run yamllint-fail "yamllint shop.yml"
  sed -i 2d shop.yml
  run yamllint-warning-pass "yamllint shop.yml"
  printf '# Shop\n### Usage\ntext \n' >README.md
  run markdownlint-fail "markdownlint README.md"
  printf 'FROM debian:latest\nADD . /app\nRUN cd /app && apt-get install make\n' >Dockerfile
  run hadolint-fail "hadolint Dockerfile"
}

capture_git() {
  project theirs
  git init -q -b main && seq 99 >cart.py && git add .
  git -c user.name=Dev -c user.email=dev@example.com commit -qm Start
  run git-clone-progress-pass "git clone --progress file://$PWD ../mine"
  git branch coupons && git tag v1 && cd ../mine || exit
  run git-fetch-pass "git fetch --progress"
  run git-fetch-fail "git fetch upstream"
}

# The model is a GGUF file that holds only the name of its architecture.
capture_ollama() {
  project model
  export OLLAMA_HOST=127.0.0.1:21434 OLLAMA_NO_CLOUD=1
  HOME=$WORK ollama serve >/dev/null 2>&1 &
  trap 'kill $!' EXIT
  python -c 'import struct; open("empty.gguf", "wb").write(struct.pack("<4sIQQQ20sIQ5s27x",
    b"GGUF", 3, 0, 1, 20, b"general.architecture", 8, 5, b"llama"))'
  for _ in $(seq 50); do ollama list >/dev/null 2>&1 && break || sleep 0.2; done
  echo 'FROM ./empty.gguf' >Modelfile
  run ollama-create-pass "ollama create shop"
  echo 'PARAMETER warmth 1' >>Modelfile
  run ollama-create-fail "ollama create shop"
}

for each in "$@"; do ("capture_$each"); done
