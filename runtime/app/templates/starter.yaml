# Requests, and the skill that each should reach. `skilldeck eval` scores them, and fails when one that
# passed no longer does. After adding cases, run `skilldeck eval --accept` and commit eval/.
cases:
  - expect: current_time
    prompts:
      - What time is it in Nairobi?
      - what's the date today
  - prompt: calculate 12 times 31
    expect: calculator
    result: {result: 372}  # checked by `eval --execute`
  - prompt: convert 5 miles to kilometres
    expect: convert_units
    arguments: {value: 5}  # checked by `eval --model`
  - prompt: read the file budget.txt
    expect: read_file
  - prompt: list the tables in the database sales.db
    expect: query_sqlite
  - prompt: save a note that the meeting moved
    expect: save_note
  - expect: none
    prompts:
      - Hello!
      - Who painted Guernica?
