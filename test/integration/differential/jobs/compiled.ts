import { ALLOW_CACHES, ALLOW_REGISTRY, type Exclusion, type Job, sh } from "../job.js";
import { go, rustup } from "./tools.js";

const CRATE = {
  ".gitignore": "target\n",
  "Cargo.toml":
    '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n\n[profile.dev]\nincremental = false\n',
  "src/main.rs": `fn main() { println!("{}", greeting::TEXT); }

#[test]
fn greets() { assert_eq!(greeting::TEXT, "hello"); }
`,
};
const NOTHING_REBUILT = sh`cargo build --offline 2>&1 | tee /tmp/build.log; test "$(grep -c Compiling /tmp/build.log)" = 0`;
const CARGO_STATE: Exclusion[] = [
  { paths: /\/target\/\.rustc_info\.json$/, because: "Cargo writes its entries in a random order." },
];

const MODULE = {
  ".gitignore": "/app\n",
  "go.mod": "module example.test/app\n\ngo 1.19\n",
  "main.go": 'package main\nimport "example.test/greeting"\nfunc main() { println(greeting.Text) }\n',
};
const GO_TEST = 'package main\n\nimport "testing"\n\nfunc TestMainRuns(t *testing.T) { main() }\n';

const PROGRAM = {
  ".gitignore": "/app\n*.o\nbuild\n",
  "main.c": '#include <stdio.h>\nint twice(int);\nint main(void) { printf("%d\\n", twice(21)); }\n',
  "twice.c": "int twice(int n) { return 2 * n; }\n",
};

export const COMPILED_JOBS: Job[] = [
  {
    name: "Cargo fetches from the registry in ~/.cargo/config.toml, builds and tests",
    tools: [rustup],
    files: CRATE,
    script: "cargo add greeting; cargo run; cargo test; rustup show active-toolchain",
    flags: ALLOW_REGISTRY,
    afterwards: "cargo run",
    exclusions: CARGO_STATE,
  },
  {
    name: "Cargo continues offline, and rebuilds nothing when the work moves in or out",
    tools: [rustup],
    files: CRATE,
    setup: "cargo add -q greeting; cargo build -q; commit deps",
    script: `${NOTHING_REBUILT}; sed -i 's/{}/{}!/' src/main.rs; cargo run --offline | grep hello!`,
    flags: ALLOW_CACHES,
    afterwards: NOTHING_REBUILT,
    afterApply:
      "cargo run --offline 2>&1 | tee /tmp/log | grep hello!; test $(grep -c Compiling /tmp/log) = 1",
    exclusions: CARGO_STATE,
  },
  {
    name: "cargo new makes a repository, and a build with an error fails",
    tools: [rustup],
    repository: false,
    script:
      "cargo new tool; cd tool; echo 'fn main() { missing() }' > src/main.rs; git add .; git commit -m first; CARGO_INCREMENTAL=0 cargo check",
    code: 101,
    exclusions: CARGO_STATE,
  },
  {
    name: "Go fetches from the proxy that `go env -w` set, formats and builds",
    tools: [go],
    files: MODULE,
    script: "go mod tidy; go fmt ./...; go mod vendor; git add .; git commit -m deps; go build; ./app",
    flags: ALLOW_REGISTRY,
  },
  {
    name: "Go tests offline from the user's caches, and runs a program from ~/go/bin",
    tools: [go],
    files: { ...MODULE, "main_test.go": GO_TEST },
    setup: "go mod tidy; commit deps; go install",
    script: "go test -vet=off ./...; go build; go mod verify; app",
    flags: ALLOW_CACHES,
  },
  {
    name: "make builds in parallel, rebuilds one file and cleans",
    files: { ...PROGRAM, Makefile: "app: main.o twice.o\n\t$(CC) -o $@ $^\nclean:\n\trm -f *.o\n" },
    setup: "make -s twice.o",
    script: "make -j4; ./app | grep 42; sed -i s/2/3/ twice.c; make; ./app | grep 63; make clean",
  },
  {
    name: "CMake configures, builds, tests and installs",
    files: {
      ...PROGRAM,
      "CMakeLists.txt": `cmake_minimum_required(VERSION 3.16)
project(app C)
add_executable(app main.c twice.c)
enable_testing()
add_test(NAME runs COMMAND app)
install(TARGETS app)
`,
    },
    script: sh`
      build=$(mktemp -d)
      cmake -B "$build"; cmake --build "$build" -j; ctest --test-dir "$build"; cmake --install "$build" --prefix "$PWD/build"`,
  },
  {
    name: "a correct program passes the address, leak, undefined and thread sanitizers",
    files: PROGRAM,
    script: "for kind in address,undefined leak thread; do cc -fsanitize=$kind -o app *.c; ./app; done",
  },
  {
    name: "LeakSanitizer reports a leak",
    files: { "leak.c": "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) malloc(8); }\n" },
    script:
      "cc -w -g -fsanitize=address -o leak leak.c; ./leak 2>&1 | grep -o 'detected memory leaks' > report.txt",
    code: 1,
    afterwards: "test -s report.txt",
  },
  {
    name: "gdb stops at a breakpoint and changes a variable",
    files: PROGRAM,
    script: sh`
      cc -g -o app *.c
      gdb -batch -ex 'break twice' -ex run -ex backtrace -ex 'set var n = 50' -ex continue ./app > /tmp/gdb.log 2>&1
      sed 's/process [0-9]*//' /tmp/gdb.log > session.txt; grep -x 100 session.txt`,
  },
  {
    name: "strace follows a shell's children",
    files: PROGRAM,
    script: sh`strace -f -e trace=openat -o /tmp/trace sh -c 'cat main.c | wc -l'; grep -o '"main.c".*' /tmp/trace | cut -d')' -f1 > opened.txt`,
  },
  {
    name: "go install puts a tool in ~/go/bin, and go generate runs it",
    tools: [go],
    files: {
      ...MODULE,
      "generate.go": 'package main\n\n//go:generate sh -c "app 2> generated.txt"\n',
    },
    setup: "go mod tidy; commit deps",
    script: "go install; go generate; grep hello generated.txt",
    flags: ALLOW_CACHES,
  },
];
