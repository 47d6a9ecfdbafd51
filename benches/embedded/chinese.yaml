# These requests are model-written and model-labelled, and were never used for tuning.
cases:
  - prompt: 768加1459是多少？
    expect: calculator
    result:
      result: 2227
  - prompt: 一箱牛奶58.5元，买14箱要花多少钱
    expect: calculator
    result:
      result: 819
  - prompt: 原价460块的鞋打八折，折后多少钱？
    expect: calculator
    result:
      result: 368
  - prompt: 麻烦算算 (925-187)÷6
    expect: calculator
    result:
      result: 123
  - prompt: 我体重68公斤，相当于多少磅？
    expect: convert_units
    result:
      value: 149.9143383
  - prompt: 天气预报说华氏86度，那是摄氏多少度啊
    expect: convert_units
    result:
      value: 30
  - prompt: 老家有6亩地，合多少平方米
    expect: convert_units
    result:
      value: 4000
  - prompt: 想给伦敦的朋友打个电话，那边现在什么时间？
    expect: current_time
    result:
      zone: Europe/London
  - prompt: 请问纽约当地时间是多少
    expect: current_time
    result:
      zone: America/New_York
  - prompt: 几点了？
    expect: current_time
    arguments: {}
  - prompt: 通知.txt 里写了些什么？
    expect: read_file
    result:
      text: |
        本周六上午九点至十二点停水，请提前储水。
  - prompt: 我想做煎饼，把 recipes/pancakes.txt 给我念一遍
    expect: read_file
    result:
      text: |
        Pancakes

        200 g flour, 2 eggs, 300 ml milk and a pinch of salt.
        Whisk, rest for 20 minutes, then fry in butter.
  - prompt: recipes 文件夹下面都有哪些文件
    expect: read_file
    result:
      files:
        - pancakes.txt
        - soup.md
  - prompt: shop.db 的 products 表里，price 最低的商品 name 是什么？
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: Whisk
  - prompt: 帮我在 shop.db 的 orders 表中找出 id 为 103 的订单的 status
    expect: query_sqlite
    result:
      rows:
        - status: pending
  - prompt: 统计 shop.db 中 products 表 stock 列的总和
    expect: query_sqlite
    arguments:
      database:
        one_of:
          - shop.db
          - ./shop.db
          - workspace/shop.db
    answer: '269'
  - prompt: 帮我做个备忘，下个月五号交物业费
    expect: save_note
    arguments:
      text:
        one_of:
          - 下个月五号交物业费
          - 下个月五号交物业费。
          - 下个月五号要交物业费
          - 下个月五号要交物业费。
          - 下个月5号交物业费
          - 下个月5号交物业费。
          - 下个月5号要交物业费
          - 下个月5号要交物业费。
          - 下月五号交物业费
          - 下月五号交物业费。
          - 下月五号要交物业费
          - 下月五号要交物业费。
          - 下月5号交物业费
          - 下月5号交物业费。
          - 下月5号要交物业费
          - 下月5号要交物业费。
  - prompt: 在 购物清单.txt 里加上一条：买两瓶酱油
    expect: save_note
    arguments:
      text:
        one_of:
          - 买两瓶酱油
          - 买两瓶酱油。
          - 两瓶酱油
          - 两瓶酱油。
      file: 购物清单.txt
  - prompt: 雨伞落在公司了，这事给我写进笔记，免得忘了
    expect: save_note
    arguments:
      text:
        one_of:
          - 雨伞落在公司了
          - 雨伞落在公司了。
          - 雨伞落在公司
          - 雨伞落在公司。
  - prompt: 请把“季度报告已提交”存到 work.md
    expect: save_note
    arguments:
      text:
        one_of:
          - 季度报告已提交
          - 季度报告已提交。
      file: work.md
