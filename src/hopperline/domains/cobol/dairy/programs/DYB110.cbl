       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB110.
      *----------------------------------------------------------
      * COMPARE EACH LOAD'S FARM TICKETS WITH THE WEIGHBRIDGE.
      * TICKETS COME SORTED BY ROUTE AND LOAD.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT TKT-FILE ASSIGN TO TICKETS FILE STATUS TKT-FS.
           SELECT LOD-FILE ASSIGN TO DYLOAD
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY LOD-NO FILE STATUS LOD-FS.
           SELECT RPT-FILE ASSIGN TO RPTOUT.
       DATA DIVISION.
       FILE SECTION.
       FD  TKT-FILE.
       COPY DYCOLL REPLACING ==:P:== BY ==TKT==.
       FD  LOD-FILE.
       COPY DYLOAD.
       FD  RPT-FILE.
       01  RPT-LINE.
           05  RPT-LABEL           PIC X(6).
           05  RPT-NUMBER          PIC Z(4)9B.
           05  RPT-LOSS            PIC -(6)9B.
           05  RPT-REMARK          PIC X(16).
       WORKING-STORAGE SECTION.
       01  TKT-FS                  PIC XX.
           88  TKT-EOF             VALUE '10'.
       01  LOD-FS                  PIC XX.
       01  WS-THIS-LOAD            PIC 9(5) VALUE 0.
       01  WS-THIS-ROUTE           PIC 9(3) VALUE 0.
       01  WS-STOPS                PIC S9(3) COMP-3 VALUE 0.
       01  WS-FARM-LTRS            PIC S9(7) COMP-3 VALUE 0.
       01  WS-WEIGHED-LTRS         PIC S9(7) COMP-3.
       01  WS-LOSS                 PIC S9(7) COMP-3.
       01  WS-ALLOWED              PIC S9(5) COMP-3.
       01  WS-ROUTE-LTRS           PIC S9(9) COMP-3 VALUE 0.
       01  WS-ROUTE-LOSS           PIC S9(7) COMP-3 VALUE 0.
       COPY DYERRW.
       COPY DYPRNT.
       PROCEDURE DIVISION.
       0000-MAIN.
           OPEN INPUT TKT-FILE LOD-FILE OUTPUT RPT-FILE
           PERFORM 1000-NEXT-TICKET UNTIL TKT-FS NOT = '00'
           CLOSE TKT-FILE LOD-FILE RPT-FILE
           IF NOT TKT-EOF
               MOVE 'DY111F READ TICKETS' TO ERR-TEXT
               MOVE TKT-FS TO ERR-STATUS
               CALL 'DYS990' USING ERR-AREA
           END-IF
           GOBACK.
       1000-NEXT-TICKET.
           READ TKT-FILE
               AT END MOVE 0 TO TKT-LOAD TKT-ROUTE TKT-LITRES
           END-READ
           IF TKT-LOAD NOT = WS-THIS-LOAD AND WS-STOPS > 0
               PERFORM 2000-END-OF-LOAD
           END-IF
           IF TKT-ROUTE NOT = WS-THIS-ROUTE
               PERFORM 3000-END-OF-ROUTE
           END-IF
           MOVE TKT-LOAD TO WS-THIS-LOAD
           ADD 1 TO WS-STOPS
           ADD TKT-LITRES TO WS-FARM-LTRS.
       2000-END-OF-LOAD.
           PERFORM 2100-WEIGH
           PERFORM 2200-TOLERANCE
           PERFORM 2300-JUDGE
           IF RPT-REMARK NOT = SPACES
               MOVE 'LOAD' TO RPT-LABEL
               MOVE WS-THIS-LOAD TO RPT-NUMBER
               MOVE WS-LOSS TO RPT-LOSS
               PERFORM 8000-PRINT
           END-IF
           ADD WS-FARM-LTRS TO WS-ROUTE-LTRS
           MOVE 0 TO WS-FARM-LTRS WS-STOPS.
      * A LITRE OF MILK WEIGHS 1.03 KG.
       2100-WEIGH.
           MOVE WS-THIS-LOAD TO LOD-NO
           READ LOD-FILE
           IF LOD-FS = '00' AND LOD-GROSS-KG > LOD-TARE-KG
               COMPUTE WS-WEIGHED-LTRS ROUNDED =
                   (LOD-GROSS-KG - LOD-TARE-KG) / 1.03
           ELSE
               MOVE 0 TO WS-WEIGHED-LTRS
           END-IF
           SUBTRACT WS-WEIGHED-LTRS FROM WS-FARM-LTRS
               GIVING WS-LOSS.
       2200-TOLERANCE.
           COMPUTE WS-ALLOWED ROUNDED =
               WS-FARM-LTRS * 0.003 + WS-STOPS * 2
           IF LOD-DRAWBAR
               ADD 15 TO WS-ALLOWED
           END-IF
           IF WS-ALLOWED < 20
               MOVE 20 TO WS-ALLOWED
           END-IF.
       2300-JUDGE.
           EVALUATE TRUE
               WHEN WS-WEIGHED-LTRS = 0
                   MOVE 'NOT WEIGHED' TO RPT-REMARK
               WHEN WS-STOPS NOT = LOD-FARMS
                   MOVE 'TICKET MISSING' TO RPT-REMARK
               WHEN WS-LOSS > WS-ALLOWED
                   MOVE 'SHORT' TO RPT-REMARK
                   ADD WS-LOSS TO WS-ROUTE-LOSS
               WHEN WS-LOSS + WS-ALLOWED < 0
                   MOVE 'OVER - WATER?' TO RPT-REMARK
               WHEN OTHER
                   MOVE SPACES TO RPT-REMARK
           END-EVALUATE.
       3000-END-OF-ROUTE.
           IF WS-ROUTE-LOSS * 200 > WS-ROUTE-LTRS
               MOVE 'ROUTE' TO RPT-LABEL
               MOVE WS-THIS-ROUTE TO RPT-NUMBER
               MOVE WS-ROUTE-LOSS TO RPT-LOSS
               MOVE 'PROVE THE METER' TO RPT-REMARK
               PERFORM 8000-PRINT
           END-IF
           MOVE TKT-ROUTE TO WS-THIS-ROUTE
           MOVE 0 TO WS-ROUTE-LOSS WS-ROUTE-LTRS.
       8000-PRINT.
           IF PRT-LINES > 55
               WRITE RPT-LINE AFTER ADVANCING PAGE
               ADD 1 TO PRT-PAGE
               MOVE 1 TO PRT-LINES
           ELSE
               WRITE RPT-LINE AFTER ADVANCING 1 LINE
               ADD 1 TO PRT-LINES
           END-IF.
