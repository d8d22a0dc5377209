       identification division.
       program-id. libfines.
      * overdue fines and borrowing blocks for returned library items.
       data division.
       working-storage section.
       01  returned-item.
           05  borrower-age    pic 99.
           05  fines-owed      pic 9(3)v99.
           05  item-kind       pic x.
               88  is-disc     value 'd'.
               88  is-reserve  value 'r'.
           05  item-price      pic 9(3)v99.
           05  date-due        pic 9(8).
           05  date-back       pic 9(8).
       01  days-late           pic s9(7).
       01  daily-fine          pic 9v99.
       01  fine                pic 9(3)v99.
       01  card-state          pic x(7).
       01  owed-shown          pic $$$9.99.
       procedure division.
       check-in.
           accept returned-item
           perform count-days thru charge-borrower
           display 'card ' card-state ', owing ' owed-shown
           stop run.
      * days overdue, or none if either date is not a real date.
       count-days.
           move 0 to days-late
           if function test-date-yyyymmdd (date-due) = 0
              and function test-date-yyyymmdd (date-back) = 0
               compute days-late = function integer-of-date (date-back)
                   - function integer-of-date (date-due)
           end-if.
      * reserve items cost most, and children pay nothing on books.
       pick-rate.
           evaluate true
               when is-reserve         move 2.00 to daily-fine
               when is-disc            move 0.75 to daily-fine
               when borrower-age < 16  move 0 to daily-fine
               when other              move 0.20 to daily-fine
           end-evaluate.
      * allow two days of grace and never charge above the price.
       work-out-fine.
           move 0 to fine
           if days-late > 2
               multiply days-late by daily-fine giving fine
                   on size error move item-price to fine
               end-multiply
           end-if
           if fine > item-price move item-price to fine end-if.
       charge-borrower.
           add fine to fines-owed
               on size error move 999.99 to fines-owed
           end-add
           move fines-owed to owed-shown
           if fines-owed >= 15 or days-late > 60
               move 'blocked' to card-state
           else
               move 'open' to card-state
           end-if.
