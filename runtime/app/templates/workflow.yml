name: Skills
on: [push, pull_request]
permissions:
  contents: read
jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cargo/bin/skilldeck
          key: skilldeck-VERSION
      - run: command -v skilldeck || cargo install --locked skilldeck --version VERSION
      - run: skilldeck eval --junit report/eval.xml --html report/eval.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: skilldeck-eval
          path: report/
