#!/usr/bin/env bash
# Installs the pinned tools, then lints and type-checks the treemap's script and its test. Needs Node.js 20 and npm.
set -euo pipefail
cd "$(dirname "$0")"
npm ci --silent
npx tsc --checkJs --noEmit
cd ../..
tests/page/node_modules/.bin/eslint --max-warnings 0 --config tests/page/eslint.config.js \
    tests/page/*.js unbundler/src/report/size/page/*.js
