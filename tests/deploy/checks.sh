# shellcheck shell=bash
# What the scripts in this folder share.
set -euo pipefail
here=$(realpath "$(dirname "$0")")

# Makes $work, a folder that anyone can read, for as long as the script runs.
scratch() {
  work=$(mktemp -d)
  chmod 755 "$work"
  trap 'rm -rf "$work"' EXIT
}

within() { # SECONDS COMMAND...
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "never held: ${*:2}" >&2; exit 1; }
    sleep 0.3
  done
}

equal() { # WHAT FOUND EXPECTED
  [ -n "$2" ] && [ "$2" = "$3" ] || { printf '%s:\n%s\nwhere this was expected:\n%s\n' "$@" >&2; exit 1; }
}

fails_with() { # WORDS COMMAND...
  local output
  ! output=$("${@:2}" 2>&1) && [[ $output = *"$1"* ]] || { echo "${*:2} did not fail with $1: $output" >&2; exit 1; }
}

# One small job, on noise. It must last half a minute, to be disturbed: a slow machine can do with fewer EPOCHS.
JOB=(run --train audio/train --validation audio/validation --estimate audio/new --members 2 --epochs "${EPOCHS:-100}" --batch 8)

members() { tutti ensemble show train --json "$@" | tr -d ' \n' | grep -o '"members":\[[^]]*]'; }

# Writes the job's audio into the working folder, and to `expected` the members that one machine makes of it.
run_alone() {
  python3 - <<'PYTHON'
import pathlib, random, wave
for name, clips in {"train/a": 8, "train/b": 8, "validation/a": 2, "validation/b": 2, "new": 4, "later": 4}.items():
    pathlib.Path("audio", name).mkdir(parents=True)
    with wave.open(f"audio/{name}/0.wav", "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(random.Random(name).randbytes(64_000 * clips))
PYTHON
  HOME=$PWD tutti "${JOB[@]}" --store alone --out alone-results --log warn >/dev/null
  HOME=$PWD members --store alone >expected
}
