# These requests are model-written and model-labelled, and were never used for tuning.
cases:
  - prompt: 1284 + 967 + 53
    expect: calculator
    result:
      result: 2304
  - prompt: Dinner was $86.50 and I want to leave an 18% tip. How much is the tip?
    expect: calculator
    result:
      result: 15.57
  - prompt: whats 7344/24
    expect: calculator
    result:
      result: 306
  - prompt: Could you multiply 3.75 by 128 for me, please?
    expect: calculator
    result:
      result: 480
  - prompt: I had 2400 in my account and just paid a bill of 785.60, what's left
    expect: calculator
    result:
      result: 1614.4
  - prompt: 37 squared?
    expect: calculator
    result:
      result: 1369
  - prompt: A jacket costs 140 but it's 35% off today. What will I actually pay?
    expect: calculator
    result:
      result: 91
  - prompt: need the answer to 19*(46-28)+7 thx
    expect: calculator
    result:
      result: 349
  - prompt: My rent is 1175 a month. How much is that over 12 months?
    expect: calculator
    result:
      result: 14100
  - prompt: what's three quarters of 692
    expect: calculator
    result:
      result: 519
  - prompt: 183 cm to feet
    expect: convert_units
    result:
      value: 6.003937008
  - prompt: The recipe calls for 9 ounces of chocolate but my scale only does grams. How much do I need?
    expect: convert_units
    result:
      value: 255.1457081
  - prompt: My son has a fever of 101.3°F - what is that in Celsius??
    expect: convert_units
    result:
      value: 38.5
  - prompt: how far is 15 kilometers in miles
    expect: convert_units
    result:
      value: 9.320567884
  - prompt: Please express 2.5 acres in square metres.
    expect: convert_units
    result:
      value: 10117.14106
  - prompt: tank holds 14 gallons, how many liters is that
    expect: convert_units
    result:
      value: 52.99576498
  - prompt: Airline says 50 lbs max per bag. In kilos?
    expect: convert_units
    result:
      value: 22.6796185
  - prompt: 3 tbsp in ml
    expect: convert_units
    result:
      value: 44.36029434
  - prompt: The speed limit here is 130 km/h and I only think in mph, help
    expect: convert_units
    result:
      value: 80.77825499
  - prompt: How many hours are there in 17 days?
    expect: convert_units
    result:
      value: 408
  - prompt: time in tokyo
    expect: current_time
    result:
      zone: Asia/Tokyo
  - prompt: I need to ring our Berlin office. What time is it there at the moment?
    expect: current_time
    result:
      zone: Europe/Berlin
  - prompt: hey what time is it
    expect: current_time
    arguments: {}
  - prompt: Could you check the clock for Nairobi, please?
    expect: current_time
    result:
      zone: Africa/Nairobi
  - prompt: My sister lives in Auckland, is it already tomorrow for her?
    expect: current_time
    result:
      zone: Pacific/Auckland
  - prompt: Filling in a form and I've totally lost track, what's the date?
    expect: current_time
    arguments: {}
  - prompt: What time do they have in Buenos Aires now
    expect: current_time
    result:
      zone: America/Argentina/Buenos_Aires
  - prompt: Singapore time now?
    expect: current_time
    result:
      zone: Asia/Singapore
  - prompt: just landed in Denver and my watch is wrong, whats the right time
    expect: current_time
    result:
      zone: America/Denver
  - prompt: What day and time is it in India?
    expect: current_time
    result:
      zone: Asia/Kolkata
  - prompt: Can you pull up packing.txt?
    expect: read_file
    result:
      text: |
        Tent
        Sleeping bag
        Head torch
        Rain jacket
        Camping stove
  - prompt: cat app.ini
    expect: read_file
    result:
      text: |
        [server]
        port = 8450
        workers = 3
        debug = false
  - prompt: What time is checkout according to house-rules.md?
    expect: read_file
    result:
      text: |
        # House rules

        - Quiet hours are from 22:00 to 07:00.
        - Bins go out on Tuesday evening.
        - Checkout is at 10:30.
        - Dogs are welcome, but not on the beds.
  - prompt: I'm making breakfast, read me recipes/pancakes.txt
    expect: read_file
    result:
      text: |
        Pancakes

        200 g flour, 2 eggs, 300 ml milk and a pinch of salt.
        Whisk, rest for 20 minutes, then fry in butter.
  - prompt: I can't remember what I saved under recipes/. Which files are there?
    expect: read_file
    result:
      files:
        - pancakes.txt
        - soup.md
  - prompt: Please display expenses.csv.
    expect: read_file
    result:
      text: |
        date,item,amount
        2025-04-02,Printer ink,31.40
        2025-04-09,Taxi,18.00
        2025-04-17,Stamps,9.60
  - prompt: have a look at changelog.txt and tell me what changed in 1.2
    expect: read_file
    result:
      text: |
        1.3: Added dark mode.
        1.2: Fixed the export button.
        1.1: Made search faster.
  - prompt: did i put a rain jacket on the list? check packing.txt
    expect: read_file
    result:
      text: |
        Tent
        Sleeping bag
        Head torch
        Rain jacket
        Camping stove
  - prompt: Which port is set in app.ini
    expect: read_file
    result:
      text: |
        [server]
        port = 8450
        workers = 3
        debug = false
  - prompt: There's a file called soup.md in the recipes folder, I'd like to see it
    expect: read_file
    result:
      text: |
        # Lentil soup

        Soften an onion and two carrots. Add 250 g red lentils and a litre of stock.
        Simmer for 25 minutes and blend.
  - prompt: In shop.db, which city is the customer with name Greta from? It's the city column of the customers table.
    expect: query_sqlite
    result:
      rows:
        - city: Bremen
  - prompt: 'shop.db: SELECT status FROM orders WHERE id = 104'
    expect: query_sqlite
    result:
      rows:
        - status: cancelled
  - prompt: What's the sum of the stock column in the products table in shop.db?
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: '269'
  - prompt: give me the name of the product with the highest price (products table, shop.db)
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: Blender
  - prompt: Using shop.db, get the name of everyone in customers whose city is Lyon.
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer:
      - Chloe
      - Farid
  - prompt: Are we out of anything? Check products in shop.db for stock = 0 and tell me the name
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: Toaster
  - prompt: I need the whole row with id 107 from the orders table of shop.db please
    expect: query_sqlite
    result:
      rows:
        - id: 107
          customer_id: 4
          total: 179.98
          status: shipped
  - prompt: biggest total in orders, db is shop.db
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: '179.98'
  - prompt: Someone's asking about the Teapot. Can you find its price by name in the products table of shop.db?
    expect: query_sqlite
    result:
      rows:
        - price: 21.5
  - prompt: from shop.db orders table, list the id of each one where status is pending
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer:
      - '103'
      - '106'
  - prompt: 'Note to self: buy printer paper'
    expect: save_note
    arguments:
      text:
        one_of:
          - buy printer paper
          - buy printer paper.
          - 'Note to self: buy printer paper'
          - 'Note to self: buy printer paper.'
  - prompt: Could you keep a note saying the spare key is under the blue pot?
    expect: save_note
    arguments:
      text:
        one_of:
          - the spare key is under the blue pot
          - the spare key is under the blue pot.
          - the spare key is under blue pot
          - the spare key is under blue pot.
          - the spare key under the blue pot
          - the spare key under the blue pot.
          - the spare key under blue pot
          - the spare key under blue pot.
          - spare key is under the blue pot
          - spare key is under the blue pot.
          - spare key is under blue pot
          - spare key is under blue pot.
          - spare key under the blue pot
          - spare key under the blue pot.
          - spare key under blue pot
          - spare key under blue pot.
  - prompt: append "insect repellent" to packing.txt
    expect: save_note
    arguments:
      text:
        one_of:
          - insect repellent
          - insect repellent.
      file: packing.txt
  - prompt: quick note - dentist on 14 May at 3pm
    expect: save_note
    arguments:
      text:
        one_of:
          - dentist on 14 May at 3pm
          - dentist on 14 May at 3pm.
          - dentist on 14 May at 3 pm
          - dentist on 14 May at 3 pm.
          - dentist on May 14 at 3pm
          - dentist on May 14 at 3pm.
          - dentist on May 14 at 3 pm
          - dentist on May 14 at 3 pm.
          - dentist 14 May at 3pm
          - dentist 14 May at 3pm.
          - dentist 14 May at 3 pm
          - dentist 14 May at 3 pm.
          - dentist May 14 at 3pm
          - dentist May 14 at 3pm.
          - dentist May 14 at 3 pm
          - dentist May 14 at 3 pm.
          - dentist appointment on 14 May at 3pm
          - dentist appointment on 14 May at 3pm.
          - dentist appointment on 14 May at 3 pm
          - dentist appointment on 14 May at 3 pm.
          - dentist appointment on May 14 at 3pm
          - dentist appointment on May 14 at 3pm.
          - dentist appointment on May 14 at 3 pm
          - dentist appointment on May 14 at 3 pm.
  - prompt: 'Before I forget, please write this in my notes: Sam owes me 20 euros'
    expect: save_note
    arguments:
      text:
        one_of:
          - Sam owes me 20 euros
          - Sam owes me 20 euros.
          - Sam owes me €20
          - Sam owes me €20.
  - prompt: 'In ideas.md, save this: a podcast about old maps'
    expect: save_note
    arguments:
      text:
        one_of:
          - a podcast about old maps
          - a podcast about old maps.
          - podcast about old maps
          - podcast about old maps.
      file: ideas.md
  - prompt: take a note, the car is due for a service in October
    expect: save_note
    arguments:
      text:
        one_of:
          - the car is due for a service in October
          - the car is due for a service in October.
          - the car is due for service in October
          - the car is due for service in October.
          - the car due for a service in October
          - the car due for a service in October.
          - the car due for service in October
          - the car due for service in October.
          - car is due for a service in October
          - car is due for a service in October.
          - car is due for service in October
          - car is due for service in October.
          - car due for a service in October
          - car due for a service in October.
          - car due for service in October
          - car due for service in October.
  - prompt: Log 'ran 5 km before work' in journal.txt
    expect: save_note
    arguments:
      text:
        one_of:
          - ran 5 km before work
          - ran 5 km before work.
          - ran 5km before work
          - ran 5km before work.
      file: journal.txt
  - prompt: The hallway paint is called Misty Sage. Save that somewhere for me, will you?
    expect: save_note
    arguments:
      text:
        one_of:
          - the hallway paint is called Misty Sage
          - the hallway paint is called Misty Sage.
          - the hallway paint is called "Misty Sage"
          - the hallway paint is called "Misty Sage".
          - the hallway paint is called 'Misty Sage'
          - the hallway paint is called 'Misty Sage'.
          - the hallway paint is Misty Sage
          - the hallway paint is Misty Sage.
          - the hallway paint is "Misty Sage"
          - the hallway paint is "Misty Sage".
          - the hallway paint is 'Misty Sage'
          - the hallway paint is 'Misty Sage'.
          - 'the hallway paint: Misty Sage'
          - 'the hallway paint: Misty Sage.'
          - 'the hallway paint: "Misty Sage"'
          - 'the hallway paint: "Misty Sage".'
          - 'the hallway paint: ''Misty Sage'''
          - 'the hallway paint: ''Misty Sage''.'
          - hallway paint is called Misty Sage
          - hallway paint is called Misty Sage.
          - hallway paint is called "Misty Sage"
          - hallway paint is called "Misty Sage".
          - hallway paint is called 'Misty Sage'
          - hallway paint is called 'Misty Sage'.
          - hallway paint is Misty Sage
          - hallway paint is Misty Sage.
          - hallway paint is "Misty Sage"
          - hallway paint is "Misty Sage".
          - hallway paint is 'Misty Sage'
          - hallway paint is 'Misty Sage'.
          - 'hallway paint: Misty Sage'
          - 'hallway paint: Misty Sage.'
          - 'hallway paint: "Misty Sage"'
          - 'hallway paint: "Misty Sage".'
          - 'hallway paint: ''Misty Sage'''
          - 'hallway paint: ''Misty Sage''.'
  - prompt: 'new note pls: cancel the gym membership'
    expect: save_note
    arguments:
      text:
        one_of:
          - cancel the gym membership
          - cancel the gym membership.
          - cancel gym membership
          - cancel gym membership.
  - prompt: Good morning! How's it going?
    expect: none
  - prompt: ok cool, that's all for now
    expect: none
  - prompt: ugh, what a long day
    expect: none
  - prompt: Tell me a joke about penguins
    expect: none
  - prompt: Who painted The Starry Night?
    expect: none
  - prompt: why do cats purr
    expect: none
  - prompt: What's the capital of Mongolia?
    expect: none
  - prompt: Explain the difference between a virus and a bacterium in simple terms.
    expect: none
  - prompt: Write a short, polite message to my neighbour asking them to turn the music down.
    expect: none
  - prompt: 'make this sound more professional: sorry i missed ur call, was busy'
    expect: none
  - prompt: How do you say "good luck" in Italian?
    expect: none
  - prompt: Will it rain in Glasgow this weekend?
    expect: none
  - prompt: book me a table for two at a thai place tonight
    expect: none
  - prompt: Play some jazz
    expect: none
  - prompt: Can you email my landlord about the broken heater?
    expect: none
  - prompt: Why doesn't the US use the metric system?
    expect: none
  - prompt: What is a foreign key in SQL?
    expect: none
  - prompt: any tips for taking better notes in lectures?
    expect: none
  - prompt: Who came up with time zones, and why?
    expect: none
  - prompt: I've always been terrible at maths. How can I get more confident with it?
    expect: none
