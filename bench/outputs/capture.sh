#!/bin/bash
# Builds small projects, runs the real tools on them, and stores what they print beside this file.
# Usage: capture.sh [python|pip|node|cargo|git|make|maven]...
# The tools must be on PATH. Maven takes its plugins and JUnit 4 from Debian's packages.
OUT=${OUT:-$(cd "$(dirname "$0")" && pwd)}
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
unset RUST_BACKTRACE
export NO_COLOR=1 GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_NAME=Dev GIT_AUTHOR_EMAIL=dev@example.com
export GIT_COMMITTER_NAME=Dev GIT_COMMITTER_EMAIL=dev@example.com
PARTS="cart catalog coupons invoices orders payments returns shipping stock taxes users wishlist"

# run NAME COMMAND: the file holds the command, its exit code, and then its output.
run() {
  bash -c "$2" >"$WORK/output" 2>&1 </dev/null
  { printf '$ %s\nexit %s\n' "$2" $?; cat "$WORK/output"; } | anonymous >"$OUT/$1.txt"
}

anonymous() {
  sed -E -e "s#$WORK#/home/dev#g" -e "s#${TOOLS:-/opt/tools}#/home/dev/.local#g" \
    -e "s#$HOME/#/home/dev/#g" \
    -e '/Looking in|Downloading|[Rr]egistry|GET/s#https?://[^/ ]+#https://packages.example.com#g' \
    -e '/^Looking in links/d; /WARNING: Location .* is ignored/d; /Looking in indexes/s/, .*//' \
    -e 's#Processing /[^ ]*/([^/ ]+\.whl)#Processing ./wheels/\1#'
}

project() { mkdir -p "$WORK/$1" && cd "$WORK/$1" || exit; }

capture_python() {
  project shop
  mkdir shop tests
  touch shop/__init__.py
  printf '[tool.pytest.ini_options]\npythonpath = ["."]\n[tool.mypy]\nstrict = true\n' >pyproject.toml
  for part in $PARTS; do
    cat >"shop/$part.py" <<END
def total(prices: list[int], discount: int = 0) -> int:
    """The sum in cents, less a discount in percent."""
    if not 0 <= discount <= 100:
        raise ValueError(f"bad discount: {discount}")
    gross = sum(prices)
    return gross - gross * discount // 100


def summary(prices: list[int]) -> dict[str, int]:
    return {"count": len(prices), "total": total(prices)}
END
    cat >"tests/test_$part.py" <<END
import pytest

from shop import $part


@pytest.mark.parametrize("count", range(17))
def test_total_adds_up(count):
    assert $part.total([250] * count) == 250 * count


def test_discount_is_taken_off():
    prices = [1000, 500, 500]
    charged = $part.total(prices, discount=10)
    assert charged == 1800


def test_bad_discount_is_an_error():
    with pytest.raises(ValueError, match="bad discount"):
        $part.total([100], discount=101)


def test_summary():
    prices = [100, 200]
    assert $part.summary(prices) == {"count": 2, "total": 300}
END
  done
  python_runs pass
  sed -i 's|// 100|// 10|' shop/coupons.py shop/taxes.py
  sed -i 's|"count": len(prices)|"count": prices.length|' shop/orders.py
  sed -i 's|"count"|"items"|' shop/stock.py
  for part in cart orders users wishlist; do
    sed -i '1i import os\nimport json\n\n' "shop/$part.py"
    printf '\n\ndef label(name):\n    width = 20\n    return total(name, "5") + suffix\n' >>"shop/$part.py"
  done
  python_runs fail
}

python_runs() {
  run "pytest-$1" "pytest"
  run "pytest-quiet-$1" "python -m pytest -q"
  run "pytest-verbose-$1" "python -m pytest tests/ -v"
  run "ruff-$1" "ruff check ."
  run "mypy-$1" "mypy shop"
}

capture_pip() {
  project service
  python -m venv .venv
  printf '%s\n' flask requests sqlalchemy pydantic pytest >requirements.txt
  run pip-install-pass ".venv/bin/pip install -r requirements.txt"
  run pip-again-pass ".venv/bin/pip install -r requirements.txt"
  run pip-conflict-fail ".venv/bin/pip install flask==3.0.0 werkzeug==2.0.0"
  printf 'from setuptools import setup\nsetup(name="service", version=open("VERSION").read())\n' >setup.py
  run pip-build-fail ".venv/bin/pip install -e ."
}

capture_node() {
  project web
  mkdir src test
  echo '{"name": "web", "version": "1.0.0", "scripts": {"test": "jest"},
    "dependencies": {"express": "4", "react": "18"},
    "devDependencies": {"jest": "29", "eslint": "8", "typescript": "5"}}' >package.json
  echo '{"compilerOptions": {"strict": true, "types": []}, "include": ["src"]}' >tsconfig.json
  for part in $PARTS; do
    cat >"src/$part.ts" <<END
export interface Item { name: string; price: number }
export function total(items: Item[]): number {
  return items.reduce((sum, item) => sum + item.price, 0);
}
export const sample = total([{ name: "pen", price: 250 }]);
END
    echo 'exports.total = (prices, off = 0) => prices.reduce((a, b) => a + b, 0) * (1 - off / 100);' >"src/$part.js"
    cat >"test/$part.test.js" <<END
const { total } = require("../src/$part.js");

describe("$part", () => {
  test.each([0, 1, 2, 3, 4, 5, 6, 7])("adds up %i prices", (count) => {
    expect(total(Array(count).fill(250))).toBe(250 * count);
  });

  test("takes the discount off", () => {
    const charged = total([1000, 1000], 10);
    expect(charged).toBe(1800);
  });
});
END
  done
  run npm-install-pass "npm install"
  run npm-install-fail "npm install react-dom@19"
  run npm-test-pass "npm test"
  run tsc-pass "npx tsc --noEmit"
  sed -i 's|/ 100|/ 10|' src/coupons.js src/taxes.js
  sed -i 's|prices.reduce|prices.sum|' src/orders.js
  sed -i 's|price: number|cost: number|' src/cart.ts src/orders.ts src/stock.ts
  sed -i 's|): number|): string|' src/users.ts src/taxes.ts
  run npm-test-fail "npm test"
  run tsc-fail "npx tsc --noEmit"
}

capture_cargo() {
  project engine
  printf '[workspace]\nresolver = "2"\nmembers = ["crates/*"]\n' >Cargo.toml
  for part in $(cut -d' ' -f1-6 <<<"$PARTS"); do
    mkdir -p "crates/$part/src"
    printf '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n' "$part" >"crates/$part/Cargo.toml"
    {
      printf 'pub fn total(prices: &[u32]) -> u32 {\n    prices.iter().sum()\n}\n\n#[cfg(test)]\nmod tests {\n'
      for n in $(seq 15); do
        printf '    #[test]\n    fn adds_up_%s_prices() {\n        assert_eq!(super::total(&[250; %s]), %s);\n    }\n' "$n" "$n" $((250 * n))
      done
      echo '}'
    } >"crates/$part/src/lib.rs"
  done
  run cargo-build-pass "cargo build"
  run cargo-test-pass "cargo test"
  sed -i 's|iter()|iter().take(13)|' crates/orders/src/lib.rs
  run cargo-test-fail "cargo test"
  cat >>crates/cart/src/lib.rs <<END
use std::collections::HashMap;
pub fn label(name: String, prices: Vec<u32>) -> String {
    let sum: i64 = total(prices);
    name.append(sum)
}
END
  run cargo-build-fail "cargo build"
}

capture_git() {
  project theirs
  git init -q --bare -b main ../shop.git
  git init -q -b main
  git remote add origin "file://$WORK/shop.git"
  mkdir src tests
  for part in $PARTS; do seq 40 >"src/$part.py"; done
  git add . && git commit -qm "Start" && git push -qu origin main
  cd ..
  run git-clone-pass "git clone file://$WORK/shop.git mine"
  cd theirs || exit
  for part in $PARTS; do seq 5 >>"src/$part.py"; seq 30 | sed "s/^/$part/" >"tests/test_$part.py"; done
  git add . && git commit -qm "Add tests"
  run git-push-pass "git push"
  (cd ../mine && run git-pull-pass "git pull")
  echo theirs >>src/cart.py && git commit -qam "Change the cart" && git push -q
  cd ../mine || exit
  echo mine >>src/cart.py && git commit -qam "Change the cart too"
  run git-push-fail "git push"
  run git-pull-fail "git pull --rebase"
}

capture_make() {
  project native
  mkdir src
  for part in $PARTS; do
    for layer in model store; do
      printf 'int %s_%s(int count) {\n    return count * 250;\n}\n' "$part" "$layer" >"src/${part}_$layer.c"
    done
  done
  echo 'int main(void) { return 0; }' >src/main.c
  printf 'CFLAGS = -O2 -g -Wall -Wextra -std=c11 -Iinclude\nshop: $(patsubst %%.c,%%.o,$(wildcard src/*.c))\n\t$(CC) -o $@ $^\n' >Makefile
  run make-pass "make"
  rm src/*.o
  sed -i 's|return count \* 250;|int spare;\n    return count * price|' src/payments_store.c
  run make-fail "make"
}

debian_artifact() {
  local version
  version=$(basename "$(find "/usr/share/maven-repo/${1//.//}/$2" -type d -name '[0-9]*' | sort -V | tail -1)")
  echo "<groupId>$1</groupId><artifactId>$2</artifactId><version>$version</version>"
}

capture_maven() {
  project billing
  mkdir -p .mvn src/{main,test}/java/shop
  echo "<settings><localRepository>$WORK/.m2</localRepository><mirrors><mirror><id>central</id>
    <mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>" >settings.xml
  echo "--batch-mode -s settings.xml --lax-checksums" >.mvn/maven.config
  {
    echo "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>billing</artifactId>
      <version>1.0</version><properties><maven.compiler.source>17</maven.compiler.source>
      <maven.compiler.target>17</maven.compiler.target>
      <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding></properties>
      <dependencies><dependency>$(debian_artifact junit junit)</dependency></dependencies><build><plugins>"
    for plugin in resources compiler surefire; do
      echo "<plugin>$(debian_artifact org.apache.maven.plugins "maven-$plugin-plugin")</plugin>"
    done
    echo "</plugins></build></project>"
  } >pom.xml
  for part in $PARTS; do
    printf 'package shop;\npublic class %s {\n  static int total(int count) { return count * 250; }\n}\n' "${part^}" >"src/main/java/shop/${part^}.java"
    {
      printf 'package shop;\nimport org.junit.*;\npublic class %sTest {\n' "${part^}"
      for n in $(seq 8); do
        echo "  @Test public void addsUp$n() { Assert.assertEquals($((250 * n)), ${part^}.total($n)); }"
      done
      echo '}'
    } >"src/test/java/shop/${part^}Test.java"
  done
  # A first run fills the local repository. Its downloads would flatter the figure.
  mvn test >/dev/null 2>&1
  rm -rf target
  run maven-test-pass "mvn test"
  sed -i 's|count \* 250|Math.min(count, 6) * 250|' src/main/java/shop/Orders.java
  run maven-test-fail "mvn test"
  sed -i 's|count \* 250|count * price|' src/main/java/shop/{Cart,Taxes}.java
  run maven-compile-fail "mvn compile"
}

for each in ${*:-python pip node cargo git make maven}; do "capture_$each"; done
