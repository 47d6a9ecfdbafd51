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
  - prompt: fetch the web page https://example.com/news
    expect: fetch_page
  - prompt: read the PDF contract.pdf
    expect: read_pdf
  - prompt: summarise the following text in one sentence
    expect: summarise_text
  - prompt: send the team a notification that the build passed
    expect: send_notification
  - prompt: send an email to sales@example.com
    expect: send_email
  - prompt: what is the weather forecast for Madrid
    expect: weather
  - prompt: search the web for standing desks
    expect: web_search
  - prompt: write the minutes of our meeting
    expect: meeting_minutes
  - prompt: post a digest of these links
    expect: digest
  - expect: none
    prompts:
      - Hello!
      - Who painted Guernica?
