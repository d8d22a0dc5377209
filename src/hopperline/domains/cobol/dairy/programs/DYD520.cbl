       identification division.
       program-id. DYD520.
      *----------------------------------------------------------
      * Yearly bonus for members who forecast their supply well,
      * and for those whose autumn keeps up with their spring.
      * The card's year is the one in which the milk year ends.
      *----------------------------------------------------------
       data division.
       working-storage section.
       01  ws-member               pic s9(9) comp.
       01  ws-month                pic 99.
       01  ws-miss-pct             pic s9(3)v9 comp-3.
       01  ws-good-months          pic 99.
       01  ws-spring               pic s9(9) comp-3.
       01  ws-autumn               pic s9(9) comp-3.
       01  ws-ratio                pic 9v99.
       01  hv-from                 pic s9(9) comp.
       01  hv-to                   pic s9(9) comp.
       01  hv-bonus                pic s9(7)v99 comp-3.
       01  ws-rows-sw              pic x value 'Y'.
           88  ws-more-rows        value 'Y'.
           88  ws-last-row         value 'N'.
       copy DYCTLC.
       copy DYERRW.
           exec sql include SQLCA end-exec.
           exec sql include DCLHIST end-exec.
           exec sql declare hist cursor for
                select member, period, litres, forecast
                  from dairy.supply_hist
                 where period between :hv-from and :hv-to
                 order by member, period
           end-exec.
       procedure division.
       main-line.
           perform open-history
           perform fetch-month
           perform score-member until ws-last-row
           if ctl-live
               exec sql commit end-exec
           else
               exec sql rollback end-exec
           end-if
           goback.
       open-history.
           accept ctl-card from sysin
           compute hv-from = (ctl-year - 1) * 100 + 4
           compute hv-to = ctl-year * 100 + 3
           exec sql open hist end-exec
           if sqlcode not = 0
               display 'DY521E CANNOT READ THE HISTORY'
               move 12 to return-code
               stop run
           end-if.
       fetch-month.
           exec sql fetch hist into :sh-member, :sh-period,
                :sh-litres, :sh-forecast :sh-forecast-ind
           end-exec
           evaluate true
               when sqlcode not = 0
                   set ws-last-row to true
               when sh-forecast-ind < 0
                   move 0 to sh-forecast
           end-evaluate.
       score-member.
           move sh-member to ws-member
           initialize hv-bonus ws-good-months ws-spring ws-autumn
           perform until ws-last-row or sh-member not = ws-member
               perform measure-miss
               perform reward-month
               perform tally-season
               perform fetch-month
           end-perform
           perform level-supply
           perform record-bonus.
       measure-miss.
           if sh-forecast > 0
               compute ws-miss-pct rounded =
                   (sh-litres - sh-forecast) * 100 / sh-forecast
                   on size error move 999 to ws-miss-pct
               end-compute
           else
               move 999 to ws-miss-pct
           end-if.
      * Too much milk is harder to place than too little.
       reward-month.
           evaluate true
               when ws-miss-pct >= -7.5 and ws-miss-pct <= 5
                   compute hv-bonus rounded =
                       hv-bonus + sh-litres * 0.004
                   add 1 to ws-good-months
               when ws-miss-pct >= -12 and ws-miss-pct <= 10
                   compute hv-bonus rounded =
                       hv-bonus + sh-litres * 0.0015
           end-evaluate.
       tally-season.
           compute ws-month = function mod(sh-period, 100)
           if ws-month >= 4 and ws-month <= 6
               add sh-litres to ws-spring
           end-if
           if ws-month >= 9 and ws-month <= 11
               add sh-litres to ws-autumn
           end-if.
       level-supply.
           move 0 to ws-ratio
           if ws-spring > 0 and ws-autumn < ws-spring * 2
               divide ws-autumn by ws-spring giving ws-ratio rounded
           end-if
           if ws-ratio > 0.9
               compute hv-bonus = hv-bonus + ws-autumn * 0.006
           end-if.
       record-bonus.
           if ws-good-months = 12
               add 150 to hv-bonus
           end-if
           if ws-good-months > 3 and hv-bonus > 0
               exec sql insert into dairy.bonus
                    values (:ws-member, :hv-to, :hv-bonus)
               end-exec
               perform check-insert
           end-if.
       check-insert.
           if sqlcode < 0
               if sqlcode = -803
                   move 'DY522W BONUS ALREADY GIVEN' to err-text
               else
                   move 'DY529F INSERT BONUS' to err-text
               end-if
               move 'DB' to err-status
               move sqlcode to err-sqlcode
               call 'DYS990' using err-area
           end-if.
