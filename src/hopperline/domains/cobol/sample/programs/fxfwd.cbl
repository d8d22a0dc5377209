identification division.
program-id. fxfwd.
*> Prices a forward currency deal and fixes its value date.
data division.
working-storage section.
01 day-basis      pic 9(3).
01 margin-bp      pic 99.
01 day-number     pic 9(7).
01 whole-units    pic 9(11).
linkage section.
copy FXDEAL.
01 quotation.
   05 base-yield     pic v9(4).
   05 quote-yield    pic v9(4).
   05 deal-rate      pic 9(4)v9(6).
   05 counter-amount pic 9(11)v99.
   05 quote-state    pic x.
      88 quote-firm  value "f".
      88 quote-void  value "v".
procedure division using fx-deal quotation.
price-deal.
  set quote-firm to true
  perform forward-rate thru roll-value-date
  goback.

*> Carry the spot rate forward by the gap between the two yields.
forward-rate.
  if fx-base-ccy = "GBP" or "AUD" or "NZD"
    move 365 to day-basis
  else
    move 360 to day-basis
  end-if
  compute deal-rate rounded = fx-spot-rate
    * (1 + quote-yield * fx-tenor-days / 360)
    / (1 + base-yield * fx-tenor-days / day-basis).

*> Larger deals get a finer margin, in basis points.
choose-margin.
  evaluate true
    when fx-base-amount >= 1000000 move 4 to margin-bp
    when fx-base-amount >= 50000   move 18 to margin-bp
    when other                     move 60 to margin-bp
  end-evaluate.

*> Move the rate in the bank's favour.
apply-margin.
  if fx-bank-buys
    compute deal-rate rounded = deal-rate * (1 - margin-bp / 10000)
  else
    compute deal-rate rounded = deal-rate * (1 + margin-bp / 10000)
  end-if.

*> Convert the amount; yen and won settle in whole units.
convert-amount.
  compute counter-amount rounded = fx-base-amount * deal-rate
    on size error set quote-void to true
  end-compute
  if fx-quote-ccy = "JPY" or "KRW"
    compute whole-units rounded = counter-amount
    move whole-units to counter-amount
  end-if.

*> Add two days and the tenor, then step past a weekend.
roll-value-date.
  compute day-number = function integer-of-date(fx-trade-date) + 2 + fx-tenor-days
  perform until function mod(day-number, 7) not = 6 and not = 0
    add 1 to day-number
  end-perform
  compute fx-value-date = function date-of-integer(day-number).
