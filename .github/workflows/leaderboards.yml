name: Leaderboards

on:
  schedule:
    - cron: "17 3 1 * *"
  workflow_dispatch:
  push:
    branches: [main]
    paths: [leaderboards/index.html, "leaderboards/site/**"]

permissions:
  contents: read

concurrency: leaderboards-${{ github.event_name == 'push' && 'site' || 'runs' }}

jobs:
  # Methods, outside ones among them, run only here, where nothing can be written.
  shard:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        seeds: [public, sealed]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - run: .venv/bin/pip install -c constraints.txt -r leaderboards/outside-methods.txt
      - name: Run the shard
        env:
          SHARD: ${{ matrix.shard }}
          SEALED: ${{ matrix.seeds == 'sealed' && '--sealed' || '' }}
        # Status 1 means that a run failed, which the boards show.
        run: .venv/bin/python tooling/run_published.py $SEALED --shard "$SHARD/12" --timeout 3600 --out shard || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.seeds }}-${{ matrix.shard }}
          path: shard/records/**/*.json
          if-no-files-found: error

  # This job installs no outside method. It reads the shards as data, and writes the pages itself.
  # Its pull request needs "Allow GitHub Actions to create and approve pull requests" in the repository's settings.
  publish:
    needs: shard
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/install
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/downloads
      - name: Merge the shards
        run: |
          for download in "$RUNNER_TEMP"/downloads/shard-*; do
            mkdir "$download-folder"
            mv "$download" "$download-folder/records"
          done
          rm -rf leaderboards/records
          .venv/bin/crlbench merge "$RUNNER_TEMP"/downloads/shard-*-folder --out leaderboards
          .venv/bin/crlbench leaderboard --pack --out leaderboards > /dev/null
          make docs check
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git switch -c "leaderboards-$GITHUB_RUN_ID"
          git add leaderboards docs README.md
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit -m "Regenerate the leaderboards"
          git push --set-upstream origin HEAD
          gh pr create --title "Regenerate the leaderboards" --body "Every method was run again on every suite."

  # The site changes when that pull request is merged. It needs "GitHub Actions" as the source of Pages.
  site:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: mkdir site && cp -r leaderboards/{index.html,site,figures,*.tex} site/
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
