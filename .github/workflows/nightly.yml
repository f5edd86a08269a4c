name: nightly
on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  all:
    uses: ./.github/workflows/test.yml
    with:
      tier: --all
