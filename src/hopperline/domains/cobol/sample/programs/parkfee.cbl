identification division.
program-id. parkfee.
*> Pay station tariff for a multi-storey car park.
*> Times are on the 24 hour clock. The barrier counts the midnights
*> that pass while the vehicle is inside.

data division.
working-storage section.
78 grace-minutes     value 15.
78 minutes-per-day   value 1440.
01 tariff.
   05 hourly-price   pic 9v99  value 2.40.
   05 daily-price    pic 99v99 value 18.00.
   05 lost-price     pic 99v99 value 30.00.
01 stay.
   05 stay-minutes   pic s9(6).
   05 whole-days     pic 9(3).
   05 odd-minutes    pic 9(4).
   05 started-hours  pic 99.

linkage section.
01 ticket.
   05 entry-time.
      10 in-hour     pic 99.
      10 in-minute   pic 99.
   05 exit-time.
      10 out-hour    pic 99.
      10 out-minute  pic 99.
   05 midnights      pic 99.
   05 ticket-kind    pic x.
      88 ticket-lost value "l".
      88 permit-held value "p".
      88 shop-stamp  value "s".
01 fee               pic 9(4)v99.

procedure division using ticket fee.
charge-ticket.
    perform time-stay thru special-cases
    goback.
time-stay.
    compute stay-minutes = midnights * minutes-per-day
        + (out-hour - in-hour) * 60 + out-minute - in-minute
    if shop-stamp subtract 60 from stay-minutes end-if.
*> Charge whole days, then started hours up to the price of a day.
price-stay.
    divide stay-minutes by minutes-per-day giving whole-days remainder odd-minutes
    compute started-hours = (odd-minutes + 59) / 60
    compute fee = whole-days * daily-price
        + function min(started-hours * hourly-price, daily-price).
*> A lost ticket has a flat price; permits and brief stays are free.
special-cases.
    evaluate true
        when ticket-lost move lost-price to fee
        when permit-held or stay-minutes <= grace-minutes move zero to fee
    end-evaluate.
