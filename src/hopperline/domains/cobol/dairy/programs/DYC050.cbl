       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC050.
      *----------------------------------------------------------
      * TRANSACTION DY05.  QUOTE AN ADVANCE OR A LOAN AGAINST
      * FUTURE MILK.  ENTER QUOTES, AND PF5 GRANTS THE QUOTE.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-CEILING              PIC S9(7)V99 COMP-3.
       01  WS-INTEREST             PIC S9(7)V99 COMP-3.
       COPY DYCOMM.
       COPY DYMEMB.
       COPY DYLOAN.
       COPY DYM05.
       COPY DFHAID.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       0000-MAIN.
           MOVE DFHCOMMAREA TO CA-AREA
           IF EIBAID = DFHPF3
               SET CA-FIRST TO TRUE
               EXEC CICS XCTL PROGRAM('DYC010') COMMAREA(CA-AREA)
               END-EXEC
           END-IF
           EXEC CICS RECEIVE MAP('LOAN') MAPSET('DYM05') NOHANDLE
           END-EXEC
           PERFORM 1000-CHECK-BORROWER
           IF CA-OK
               PERFORM 2000-SET-TERMS
               PERFORM 2100-SET-RATE
               PERFORM 2200-CHECK-AMOUNT
               PERFORM 2300-INSTALMENT
               PERFORM 3000-QUOTE-OR-GRANT
           END-IF
           MOVE CA-MSG TO LONMSGO
           EXEC CICS SEND MAP('LOAN') MAPSET('DYM05') END-EXEC
           EXEC CICS RETURN TRANSID('DY05') COMMAREA(CA-AREA)
           END-EXEC.
       1000-CHECK-BORROWER.
           SET CA-BAD TO TRUE
           EXEC CICS READ FILE('DYMEMB') INTO(MEM-REC)
                RIDFLD(CA-MEMBER) RESP(WS-RESP) END-EXEC
           EVALUATE TRUE
               WHEN WS-RESP NOT = DFHRESP(NORMAL)
                   MOVE 'DY051E NO SUCH MEMBER' TO CA-MSG
               WHEN NOT MEM-ACTIVE
                   MOVE 'DY052E MEMBER IS NOT ACTIVE' TO CA-MSG
               WHEN MEM-JOINED + 10000 > CA-TODAY
                   MOVE 'DY053E UNDER A YEAR OF SUPPLY' TO CA-MSG
               WHEN OTHER
                   SET CA-OK TO TRUE
           END-EVALUATE.
       2000-SET-TERMS.
           MOVE LNTYPEI TO LN-TYPE
           EVALUATE TRUE
               WHEN LN-TANK
                   COMPUTE WS-CEILING = MEM-AVG-PAY * 6
                   MOVE 60 TO LN-TERM
               WHEN LN-FODDER
                   COMPUTE WS-CEILING = MEM-AVG-PAY * 1.5
                   MOVE 9 TO LN-TERM
               WHEN OTHER
                   SET LN-ADVANCE TO TRUE
                   COMPUTE WS-CEILING ROUNDED = MEM-AVG-PAY * 0.6
                   MOVE 1 TO LN-TERM
           END-EVALUATE.
       2100-SET-RATE.
           IF LN-ADVANCE
               MOVE ZERO TO LN-RATE
           ELSE
               MOVE 6.25 TO LN-RATE
               IF LN-TERM > 24
                   ADD 0.75 TO LN-RATE
               END-IF
               IF MEM-LYR-LTRS >= 1000000 AND MEM-AB-FAILS = 0
                   SUBTRACT 0.5 FROM LN-RATE
               END-IF
           END-IF.
       2200-CHECK-AMOUNT.
           MOVE LNAMTI TO LN-PRINCIPAL
           IF LN-PRINCIPAL < 250
               MOVE 'DY054E THE LEAST WE LEND IS 250' TO CA-MSG
               SET CA-BAD TO TRUE
           END-IF
           IF LN-PRINCIPAL > WS-CEILING
               MOVE WS-CEILING TO LNMAXO
               MOVE 'DY055E OVER THE CEILING SHOWN' TO CA-MSG
               SET CA-BAD TO TRUE
           END-IF.
      * INTEREST IS ESTIMATED ON THE AVERAGE BALANCE.
       2300-INSTALMENT.
           COMPUTE WS-INTEREST ROUNDED =
               LN-PRINCIPAL * LN-RATE * (LN-TERM + 1) / 2400
           COMPUTE LN-INSTAL ROUNDED =
               (LN-PRINCIPAL + WS-INTEREST) / LN-TERM
               ON SIZE ERROR
                   MOVE 'DY056E INSTALMENT TOO LARGE' TO CA-MSG
                   SET CA-BAD TO TRUE
               NOT ON SIZE ERROR
                   MOVE LN-INSTAL TO LNINSTO
           END-COMPUTE.
       3000-QUOTE-OR-GRANT.
           EVALUATE TRUE
               WHEN CA-BAD
                   SET CA-SHOWN TO TRUE
               WHEN EIBAID NOT = DFHPF5
               WHEN CA-AMOUNT NOT = LN-PRINCIPAL
                   MOVE LN-PRINCIPAL TO CA-AMOUNT
                   MOVE 'DY057I PF5 TO GRANT' TO CA-MSG
               WHEN LN-PRINCIPAL > 5000 AND CA-CLERK
                   MOVE 'DY058E NEEDS A SUPERVISOR' TO CA-MSG
               WHEN OTHER
                   PERFORM 3100-OPEN-LOAN
           END-EVALUATE.
       3100-OPEN-LOAN.
           MOVE CA-MEMBER TO LN-MEMBER
           MOVE LN-PRINCIPAL TO LN-BAL
           MOVE ZERO TO LN-ARREARS LN-MISSED CA-AMOUNT
           SET LN-RUNNING TO TRUE
           EXEC CICS WRITE FILE('DYLOAN') FROM(LN-REC)
                RIDFLD(LN-KEY) RESP(WS-RESP) END-EXEC
           IF WS-RESP = DFHRESP(NORMAL)
               MOVE 'DY050I GRANTED' TO CA-MSG
           ELSE
               MOVE 'DY059E ONE OF THAT TYPE IS OPEN' TO CA-MSG
           END-IF.
